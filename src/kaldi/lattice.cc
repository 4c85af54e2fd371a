#include "kaldi/lattice.h"

#include <algorithm>
#include <optional>

namespace hone::kaldi {
namespace {

bool IsSorted(const Lattice& lattice) {
  if (lattice.start > 0) return false;
  bool sorted = true;
  for (int32_t state = 0; state < lattice.states(); ++state) {
    for (const Arc& arc : lattice.ArcsOf(state)) sorted &= arc.next > state;
  }
  return sorted;
}

// The reverse of the order in which a depth-first search leaves the states.
std::optional<std::vector<int32_t>> TopologicalOrder(const Lattice& lattice) {
  enum Visit : uint8_t { kNotYet, kOnPath, kLeft };
  std::vector<Visit> visits(lattice.states(), kNotYet);
  std::vector<int32_t> next_arc = lattice.arc_begin;
  std::vector<int32_t> order;
  for (std::vector<int32_t> path = {lattice.start}; !path.empty();) {
    const int32_t state = path.back();
    visits[state] = kOnPath;
    if (next_arc[state] == lattice.arc_begin[state + 1]) {
      visits[state] = kLeft;
      order.push_back(state);
      path.pop_back();
      continue;
    }
    const int32_t next = lattice.arcs[next_arc[state]++].next;
    if (visits[next] == kOnPath) return std::nullopt;
    if (visits[next] == kNotYet) path.push_back(next);
  }
  std::ranges::reverse(order);
  return order;
}

}  // namespace

bool SortTopologically(Lattice& lattice) {
  if (IsSorted(lattice)) return true;
  const auto order = TopologicalOrder(lattice);
  if (!order) return false;
  std::vector<int32_t> number(lattice.states());
  for (int32_t count = 0; const int32_t state : *order) number[state] = count++;
  Lattice sorted;
  sorted.start = 0;
  sorted.arcs.reserve(lattice.arcs.size());
  for (const int32_t state : *order) {
    for (Arc arc : lattice.ArcsOf(state)) {
      arc.next = number[arc.next];
      sorted.arcs.push_back(arc);
    }
    sorted.EndState(lattice.finals[state]);
  }
  lattice = std::move(sorted);
  return true;
}

Lattice Concatenate(std::span<const Lattice* const> parts) {
  size_t states = 0;
  size_t arcs = 0;
  for (const Lattice* part : parts) {
    states += part->states();
    arcs += part->arcs.size() + 1;
  }
  Lattice whole;
  whole.start = parts[0]->start;
  whole.finals.reserve(states);
  whole.arc_begin.reserve(states + 1);
  whole.arcs.reserve(arcs);
  for (size_t i = 0; i < parts.size(); ++i) {
    const Lattice& part = *parts[i];
    const int32_t first = whole.states();
    for (int32_t state = 0; state < part.states(); ++state) {
      for (Arc arc : part.ArcsOf(state)) {
        arc.next += first;
        whole.arcs.push_back(arc);
      }
      const Costs costs = part.finals[state];
      const bool goes_on = i + 1 < parts.size() && costs != Costs::Never();
      if (goes_on) whole.arcs.push_back({0, 0, costs, first + part.states() + parts[i + 1]->start});
      whole.EndState(goes_on ? Costs::Never() : costs);
    }
  }
  return whole;
}

}  // namespace hone::kaldi
