#pragma once

#include <algorithm>
#include <bit>
#include <functional>
#include <span>
#include <vector>

#include "base/random.h"
#include "kge/triple.h"

namespace hone::kge {

// A Bloom filter of triples. It picks out the few that need sorting, in a fraction of the time and
// memory of a set. Of the triples that were not added, about one in fifty gets through.
class Sieve {
 public:
  explicit Sieve(size_t capacity) : words_(std::bit_ceil(capacity / kTriplesPerWord + 1)) {}

  // Both take key(triple) for each triple. Add returns what MayHold would have, just before.
  template <class Key = std::identity>
  std::vector<bool> Add(std::span<const Triple> triples, const Key& key = {}) {
    return Look(triples, key, [&](const Place& place) { words_[place.word] |= place.bits; });
  }
  template <class Key = std::identity>
  std::vector<bool> MayHold(std::span<const Triple> triples, const Key& key = {}) const {
    return Look(triples, key, [](const Place& /*place*/) {});
  }

 private:
  static constexpr size_t kTriplesPerWord = 4;
  // So many words are fetched at once.
  static constexpr size_t kBatch = 64;

  // Both bits lie in one word, so a triple costs one cache miss.
  struct Place {
    size_t word;
    uint64_t bits;
  };

  Place PlaceOf(const Triple& triple) const {
    const uint64_t ends =
        static_cast<uint64_t>(triple.subject) << 32 | static_cast<uint32_t>(triple.object);
    const uint64_t hash = MixBits(MixBits(ends) + triple.relation);
    return {hash >> 12 & (words_.size() - 1),
            uint64_t{1} << (hash & 63) | uint64_t{1} << (hash >> 6 & 63)};
  }

  template <class Key, class Then>
  std::vector<bool> Look(std::span<const Triple> triples, const Key& key, const Then& then) const {
    std::vector<bool> held(triples.size());
    Place places[kBatch] = {};
    for (size_t first = 0; first < triples.size(); first += kBatch) {
      const size_t count = std::min(kBatch, triples.size() - first);
      for (size_t i = 0; i < count; ++i) {
        places[i] = PlaceOf(key(triples[first + i]));
        __builtin_prefetch(&words_[places[i].word]);
      }
      for (size_t i = 0; i < count; ++i) {
        if ((words_[places[i].word] & places[i].bits) == places[i].bits) held[first + i] = true;
        then(places[i]);
      }
    }
    return held;
  }

  std::vector<uint64_t> words_;
};

inline void AppendChosen(std::span<const Triple> triples, const std::vector<bool>& chosen,
                         std::vector<Triple>& list) {
  for (size_t i = 0; i < triples.size(); ++i) {
    if (chosen[i]) list.push_back(triples[i]);
  }
}

}  // namespace hone::kge
