#pragma once

// The lines of Kaldi's discriminative tools, which scripts match word for word.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "speech/sequence_objective.h"

namespace hone::speech {

// Means per weighted frame of one output.
struct OutputResult {
  std::string name;
  double frames = 0;
  double unweighted_frames = 0;
  double objective = 0;
  double l2_term = 0;
  double gradient_mass = 0;
  double posterior_mass = 0;
  double numerator = 0;
  // Of the output NAME-xent, if that regularises this one.
  std::optional<double> xent_objective;
};

// From the sums of a SequenceObjective, for the outputs that had frames. The main one is first.
std::vector<OutputResult> ResultsOf(std::span<const SupervisedOutput> outputs,
                                    std::span<const double> sums);

// The trainer's, for the minibatches from `first` to `last`, and for all.
void LogPhase(std::span<const OutputResult> results, int64_t first, int64_t last);
void LogTraining(std::span<const OutputResult> results, Criterion criterion);
void LogEvaluation(std::span<const OutputResult> results, Criterion criterion);

}  // namespace hone::speech
