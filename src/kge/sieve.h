#pragma once

#include <bit>
#include <vector>

#include "base/random.h"
#include "kge/triple.h"

namespace hone::kge {

// A Bloom filter of triples. It picks out the few that need sorting, in a fraction of the time and
// memory of a set. Of the triples that were not added, about one in fifty gets through.
class Sieve {
 public:
  explicit Sieve(size_t capacity) : words_(std::bit_ceil(capacity / kTriplesPerWord + 1)) {}

  // Returns what MayHold would have.
  bool Add(const Triple& triple) {
    const auto [word, bits] = PlaceOf(triple);
    const bool was_held = (words_[word] & bits) == bits;
    words_[word] |= bits;
    return was_held;
  }

  bool MayHold(const Triple& triple) const {
    const auto [word, bits] = PlaceOf(triple);
    return (words_[word] & bits) == bits;
  }

 private:
  static constexpr size_t kTriplesPerWord = 4;

  // Both bits lie in one word, so a triple costs one cache miss.
  std::pair<size_t, uint64_t> PlaceOf(const Triple& triple) const {
    const uint64_t ends =
        static_cast<uint64_t>(triple.subject) << 32 | static_cast<uint32_t>(triple.object);
    const uint64_t hash = MixBits(MixBits(ends) + triple.relation);
    return {hash >> 12 & (words_.size() - 1),
            uint64_t{1} << (hash & 63) | uint64_t{1} << (hash >> 6 & 63)};
  }

  std::vector<uint64_t> words_;
};

}  // namespace hone::kge
