// A uniformly random way to merge sequences: which of them gives each next item.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/random.h"

namespace hone::binpack {

// It is as if each item had a random key, and rounds took the keys from the lowest up. So a round
// takes a binomial number from each sequence, in a random order, and no draw waits for another.
class Interleaving {
 public:
  // Rounds are about `round_size` long.
  Interleaving(std::vector<uint64_t> lengths, size_t round_size, Random random);

  // The sequences of the next items, valid until the next call. Empty only at the end.
  std::span<const uint32_t> NextRound();

 private:
  std::vector<uint64_t> left_;
  uint64_t all_left_;
  size_t round_size_;
  Random random_;
  std::vector<uint32_t> round_;
};

}  // namespace hone::binpack
