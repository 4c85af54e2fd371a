#pragma once

#include <span>
#include <vector>

#include "optim/optimizer_options.h"

namespace hone::testing {

// Every rule and limit in plain double precision, one phase of the update after another.
class ReferenceOptimizer {
 public:
  ReferenceOptimizer(const Layout& layout, std::span<const float> start, OptimizerOptions options);

  void Step(double rate, std::vector<double> gradients);
  std::vector<double> weights() const;

 private:
  struct Weight {
    const Segment* segment = nullptr;  // Null if it is padding or frozen.
    double w = 0;
    double slow = 0;
    double m = 0;
    double other_m = 0;
    double v = 0;
  };

  double Change(Weight& x, double g, double rate) const;
  double AdamFamilyChange(Weight& x, double g, double rate) const;

  OptimizerOptions o_;
  Layout layout_;
  std::vector<Weight> weights_;
  int t_ = 0;
};

}  // namespace hone::testing
