#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "optim/layout.h"
#include "optim/rules.h"

namespace hone {

class OptionSet;

enum class Method {
  kSgd,
  kMomentum,
  kKaldi,
  kAdam,
  kAdamW,
  kAdamax,
  kAdaGrad,
  kDecayedAdaGrad,
  kRmsProp,
  kAdaDelta,
  kRanger,
  kRangerLite,
  kOwlqn
};

enum class SparseUpdates { kAuto, kExact, kLazy, kOff };

// After Finish, an optional member is set exactly when the method uses it.
struct OptimizerOptions {
  void Register(OptionSet& options);
  // Fills in the method's defaults, and refuses given options that it would ignore.
  void Finish(const OptionSet& options);
  // Applies the options that go by name pattern. Each pattern must match a tensor.
  Layout Adjust(const Layout& layout) const;
  std::string MethodName() const;
  bool AsksForSparse() const {
    return sparse == SparseUpdates::kExact || sparse == SparseUpdates::kLazy;
  }

  // By the name of a rule: default rates that suit the model at hand better than the usual ones.
  std::map<std::string, double> model_rates;

  Method method = Method::kAdamW;
  std::optional<double> learning_rate;
  std::optional<double> momentum;
  MomentumForm momentum_form = MomentumForm::kGradient;
  std::optional<double> beta1;
  std::optional<double> beta2;
  std::optional<bool> bias_correction;
  std::optional<double> rho;
  std::optional<bool> centered;
  std::optional<double> epsilon;
  std::optional<int> history;
  std::optional<double> tolerance;
  SparseUpdates sparse = SparseUpdates::kAuto;
  // Whether tables may leave their gradients in parts. Only a given --sparse-updates=off ends that.
  bool gathers = true;

  std::optional<double> weight_decay;
  std::optional<double> l2;
  std::optional<double> l1;
  std::optional<double> clip_value;
  std::optional<double> clip_norm;
  std::optional<double> max_change;

  // PATTERN=VALUE, the last match winning.
  std::vector<std::string> tensor_rates;
  std::vector<std::string> tensor_decays;
  std::vector<std::string> tensor_clamps;
  std::vector<std::string> frozen;
};

}  // namespace hone
