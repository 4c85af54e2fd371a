#pragma once

#include <optional>

#include "binpack/data_options.h"
#include "nnue/architecture.h"
#include "nnue/loss.h"

namespace hone::nnue {

// Lambda is the share of the target that comes from the score rather than from the game's result.
struct LambdaSchedule {
  double start = 1;
  double end = 1;

  float At(double progress) const { return static_cast<float>(start + (end - start) * progress); }
};

class LossOptions {
 public:
  // The defaults are those of the net's style.
  explicit LossOptions(const Architecture& net);

  void Register(OptionSet& options);
  void RegisterSchedule(OptionSet& options);

  const Loss& loss() const { return loss_; }
  LambdaSchedule lambda() const;
  binpack::ScoreModel score_model() const;
  // The settings in one form, however they were spelled.
  OptionValues Identity() const;

 private:
  Loss loss_;
  std::optional<double> lambda_;
  std::optional<double> wdl_;
  std::optional<double> start_lambda_;
  std::optional<double> start_wdl_;
  std::optional<double> end_lambda_;
  std::optional<double> end_wdl_;
};

}  // namespace hone::nnue
