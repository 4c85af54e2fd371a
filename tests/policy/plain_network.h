#pragma once

// The policy network and its losses as plain formulas in double precision.

#include <map>
#include <string>
#include <vector>

#include "policy/architecture.h"
#include "policy/loss.h"

namespace hone::policy::plain {

using Values = std::vector<double>;
using Tensors = std::map<std::string, Values>;

Tensors TensorsOf(const Model& model);

// Of boards whose channels come last, with a square kernel that lies as in a model file.
Values Convolve(const Values& input, const Values& kernel, int inputs, int side);

enum class Statistics { kOfBatch, kMoving };

struct Pass {
  Values tower;
  // By position and move.
  Values logits;
  Values values;
  Values search_values;
  // Those that were used, by the names of the moving tensors. A batch's variances are unbiased.
  Tensors statistics;
};

Pass Run(const Architecture& net, const Tensors& weights, const games::SampleBatch& batch,
         Statistics statistics);

// The sums of policy/loss.h. `teacher` may be null.
Values Metrics(const Pass& pass, const Pass* teacher, const games::SampleBatch& batch,
               const LossOptions& options);

inline Values Widen(const std::vector<float>& values) { return {values.begin(), values.end()}; }

}  // namespace hone::policy::plain
