#pragma once

// Checks a supervision's lattice, times its states, and finds where it falls into sequences.

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "kaldi/example.h"

namespace hone::speech {

inline bool IsFinal(const kaldi::Costs& costs) {
  return costs.graph != std::numeric_limits<float>::infinity();
}

// The network's score replaces the acoustic cost, except on an epsilon.
inline float KeptCost(const kaldi::Arc& arc) {
  return arc.transition_id == 0 ? arc.costs.graph + arc.costs.acoustic : arc.costs.graph;
}

struct LatticeSurvey {
  static constexpr int32_t kUnreached = -1;

  struct Place {
    int32_t time = kUnreached;
    // The longest run of epsilons that leads to the state within its piece.
    int32_t depth = 0;
  };

  // Whole sequences between two states that every path crosses. The last piece ends in a state
  // after the lattice's own, to which its final costs lead as epsilons.
  struct Piece {
    int32_t start = 0;
    int32_t end = 0;
    int32_t first_sequence = 0;
    int32_t sequences = 0;
    // Of those that can be reached, with the end.
    int32_t states = 1;
    int32_t arcs = 0;
  };

  // Fails, naming `key`, unless the lattice and the alignment are sound and hold no transition-id
  // above `largest_id`.
  static LatticeSurvey Of(const kaldi::Supervision& supervision, const std::string& key,
                          int32_t largest_id);

  // By state.
  std::vector<Place> places;
  std::vector<Piece> pieces;
};

}  // namespace hone::speech
