#pragma once

#include <bit>
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.

struct __half_raw {
  uint16_t x;
};

using __half = __half_raw;

inline float __half2float(__half_raw half) { return std::bit_cast<_Float16>(half.x); }
inline __half_raw __float2half(float value) {
  return {std::bit_cast<uint16_t>(static_cast<_Float16>(value))};
}

// NOLINTEND(readability-identifier-naming)
