#pragma once

#include <bit>
#include <cstdint>
#include <utility>

#include "base/random.h"

namespace hone::games {

// Where `index` goes in a shuffle of [0, size) that takes no memory. A Feistel network permutes the
// numbers of so many bits, and is applied again until the result is in range.
inline uint64_t Permute(uint64_t index, uint64_t size, const Random& key) {
  constexpr int kRounds = 6;
  const int half = (std::bit_width(size) + 1) / 2;
  const uint64_t mask = (uint64_t{1} << half) - 1;
  do {
    uint64_t left = index >> half;
    uint64_t right = index & mask;
    for (int round = 0; round < kRounds; ++round) {
      left = std::exchange(right, (left + key.Bits(right * kRounds + round)) & mask);
    }
    index = left << half | right;
  } while (index >= size);
  return index;
}

}  // namespace hone::games
