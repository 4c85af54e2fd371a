#pragma once

#include <bit>
#include <cstdint>

#include "base/host_device.h"

namespace hone {

// The upper half of a float. It has a float's range, so gradients need no scaling to travel in it.
struct Bfloat16 {
  uint16_t bits;

  // Rounds to the nearest, and ties to even. A NaN stays one.
  HONE_INLINE static Bfloat16 Of(float value) {
    const auto whole = std::bit_cast<uint32_t>(value);
    const uint32_t rounded = whole + 0x7FFF + ((whole >> 16) & 1);
    const bool is_nan = (whole & 0x7FFFFFFF) > 0x7F800000;
    return {static_cast<uint16_t>((is_nan ? 0x7FC00000 : rounded) >> 16)};
  }
  HONE_INLINE float value() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

}  // namespace hone
