#pragma once

// Scores and losses in double precision, a triple at a time, for every scorer but ConvE.

#include "kge/toy_model.h"

namespace hone::kge::testing {

// Of every candidate.
std::vector<double> PlainScores(const Scene& scene, QueryType type, Triple key);
// The mean over all KvsAll examples, with dense labels and standard smoothing.
double PlainLoss(const Scene& scene, const ObjectiveOptions& options);

}  // namespace hone::kge::testing
