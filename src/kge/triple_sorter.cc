#include "kge/triple_sorter.h"

#include <algorithm>
#include <numeric>

#include "base/huge_pages.h"

namespace hone::kge {
namespace {

// The place of a triple this far ahead is fetched early.
constexpr size_t kLookAhead = 16;

using IdInSlot = int32_t Triple::*;

std::vector<int64_t> Starts(std::span<const Triple> triples, IdInSlot id) {
  int32_t largest = 0;
  for (const Triple& triple : triples) largest = std::max(largest, triple.*id);
  std::vector<int64_t> starts(int64_t{largest} + 1);
  for (const Triple& triple : triples) ++starts[triple.*id];
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), int64_t{0});
  return starts;
}

// How many of the first slots of `wanted` must be sorted by, if the order is now `present`.
size_t SlotsToSort(std::span<const Slot> wanted, std::vector<Slot> present) {
  size_t count = 0;
  while (std::ranges::mismatch(wanted.subspan(count), present).in1 != wanted.end()) {
    std::erase(present, wanted[count++]);
  }
  return count;
}

}  // namespace

std::span<const Triple> TripleSorter::SortedFor(QueryType type) {
  std::vector<Slot> wanted;
  for (const Slot slot : kSlots) {
    if (type.IsGiven(slot)) wanted.push_back(slot);
  }
  wanted.push_back(type.target);
  for (size_t left = SlotsToSort(wanted, order_); left > 0; --left) SortStably(wanted[left - 1]);
  return triples_;
}

void TripleSorter::SortStably(Slot slot) {
  const IdInSlot id = std::array{&Triple::subject, &Triple::relation, &Triple::object}[slot];
  if (starts_[slot].empty()) starts_[slot] = Starts(triples_, id);
  std::vector<int64_t> places = starts_[slot];
  const std::span<const Triple> from = triples_;
  ReserveHugePages(spare_, from.size());
  spare_.resize(from.size());
  Triple* const to = spare_.data();
  for (size_t i = 0; i < from.size(); ++i) {
    if (i + kLookAhead < from.size()) __builtin_prefetch(to + places[from[i + kLookAhead].*id], 1);
    to[places[from[i].*id]++] = from[i];
  }
  sorted_.swap(spare_);
  triples_ = sorted_;
  std::erase(order_, slot);
  order_.insert(order_.begin(), slot);
}

}  // namespace hone::kge
