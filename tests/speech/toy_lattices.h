#pragma once

#include "base/random.h"
#include "kaldi/example.h"
#include "kaldi/transition_model.h"

namespace hone::testing {

// Phones 1 to 4 with four transition-ids each, sharing 6 pdfs.
kaldi::TransitionModel ToyTransitions();

// arcs[state] leave that state.
kaldi::Lattice LatticeOf(const std::vector<std::vector<kaldi::Arc>>& arcs,
                         const std::vector<kaldi::Costs>& finals);

enum class Joints {
  // Epsilons lead from each sequence's finals to the next one's start, as in Kaldi.
  kChained,
  // The same, with the states in any topological order, so dead ends may lie beyond a joint.
  kChainedAndShuffled,
  // One lattice through all sequences.
  kNone
};

// With epsilons, dead ends, states that cannot be reached, and several finals.
kaldi::Example RandomLatticeExample(int sequences, int frames, Joints joints, Random& random);

}  // namespace hone::testing
