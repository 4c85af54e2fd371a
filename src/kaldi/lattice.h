#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace hone::kaldi {

// Negative natural logarithms.
struct Costs {
  float graph = 0;
  float acoustic = 0;

  static constexpr Costs Never() {
    return {std::numeric_limits<float>::infinity(), std::numeric_limits<float>::infinity()};
  }
  bool operator==(const Costs&) const = default;
};

// As in a binary file.
struct Arc {
  // An arc takes one frame, unless this is 0.
  int32_t transition_id;
  int32_t word;
  Costs costs;
  int32_t next;

  bool operator==(const Arc&) const = default;
};

struct Lattice {
  // Negative if there are no states.
  int32_t start = -1;
  // One for each state; Costs::Never() unless it is final.
  std::vector<Costs> finals;
  // State s has the arcs from arc_begin[s] to arc_begin[s + 1].
  std::vector<int32_t> arc_begin = {0};
  std::vector<Arc> arcs;

  int32_t states() const { return static_cast<int32_t>(finals.size()); }
  std::span<const Arc> ArcsOf(int32_t state) const {
    return {arcs.data() + arc_begin[state], arcs.data() + arc_begin[state + 1]};
  }
  bool operator==(const Lattice&) const = default;
};

}  // namespace hone::kaldi
