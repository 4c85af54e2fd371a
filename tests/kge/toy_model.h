#pragma once

// Small graphs and models, and one batch's results on them.

#include <map>
#include <string>
#include <vector>

#include "kge/graph.h"
#include "kge/objective_options.h"

namespace hone::kge::testing {

struct Scene {
  Architecture net;
  Graph graph;
  Model model;
};

// The toy of the reference data, with a scorer as its tables name it.
Scene ToyScene(const std::string& scorer, bool reciprocal, bool wildcards = false);

// Distinct random triples, and random weights. `net` has the sizes.
Scene RandomScene(const Architecture& net, int triples);

struct BatchResult {
  int64_t examples = 0;
  double loss = 0;
  double penalty = 0;
  // Of the mean loss with penalties.
  Model gradients;

  // Over the tensors whose names start with one of these.
  double GradientNorm(const std::vector<std::string>& prefixes) const;
};

// Takes the first `examples`, or all.
BatchResult RunBatch(Device& device, const Scene& scene, const ObjectiveOptions& options,
                     int64_t examples = 0);

}  // namespace hone::kge::testing
