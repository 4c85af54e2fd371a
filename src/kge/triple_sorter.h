#pragma once

#include <array>
#include <span>
#include <vector>

#include "kge/query_type.h"

namespace hone::kge {

// Puts the same triples in the order of one query type after another, keeping what it can of the
// last order. Time is linear in the number of triples and the largest id.
class TripleSorter {
 public:
  // `triples` must outlive it.
  explicit TripleSorter(std::span<const Triple> triples) : triples_(triples) {}

  // By the given slots, and then by the answer. The result lasts until the next call.
  std::span<const Triple> SortedFor(QueryType type);

 private:
  void SortStably(Slot slot);

  std::span<const Triple> triples_;
  // The slots by which `triples_` is sorted, the most significant first.
  std::vector<Slot> order_;
  // For each slot, where the triples of each id begin when sorted by it; empty until needed.
  std::array<std::vector<int64_t>, std::size(kSlots)> starts_;
  std::vector<Triple> sorted_;
  std::vector<Triple> spare_;
};

}  // namespace hone::kge
