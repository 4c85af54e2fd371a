#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "io/kaldi_stream.h"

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
  // Adds a state, whose arcs are those added since the last.
  void EndState(Costs final_costs) {
    finals.push_back(final_costs);
    arc_begin.push_back(static_cast<int32_t>(arcs.size()));
  }
  bool operator==(const Lattice&) const = default;
};

// Kaldi's Lattice or CompactLattice, of either width, text or binary. An arc of the compact kind
// becomes a chain of arcs, with the word and the costs on the first.
Lattice ReadLattice(KaldiReader& reader);
void WriteLattice(KaldiWriter& writer, const Lattice& lattice);

// Numbers the states so that the start is 0 and arcs lead upwards, unless that is so already.
// States that cannot be reached are then dropped. False if there is a cycle.
[[nodiscard]] bool SortTopologically(Lattice& lattice);

// Continues the paths of each part with those of the next: a final state gets an epsilon arc,
// with its final costs, to the next start.
Lattice Concatenate(std::span<const Lattice* const> parts);

}  // namespace hone::kaldi
