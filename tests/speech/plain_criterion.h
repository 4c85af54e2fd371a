#pragma once

// The sequence criteria in plain double precision, a whole joined lattice at a time.

#include <array>
#include <vector>

#include "speech/sequence_criterion.h"

namespace hone::testing {

struct SequenceProblem {
  kaldi::TransitionModel transitions;
  std::vector<float> priors = {};
  speech::SequenceOptions options = {};
  kaldi::Minibatch minibatch = {};
  // Frame by frame. `xent` may be empty.
  std::vector<float> output = {};
  std::vector<float> xent = {};
};

struct SequenceAnswer {
  std::array<double, speech::SequenceSums::kCount> sums = {};
  std::vector<double> gradient;
  std::vector<double> xent_gradient;

  bool operator==(const SequenceAnswer&) const = default;
};

enum class Summation { kEveryPath, kForwardBackward };

SequenceAnswer PlainCriterion(const SequenceProblem& problem, Summation summation);

}  // namespace hone::testing
