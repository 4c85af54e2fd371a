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
  // A bump of this height, made of two half cosines that meet at this share of the run.
  double cycle_delta = 0;
  double cycle_peak = 0.25;
  // Deviations of Gaussian noise. A batch's noise keeps `jitter_decay` of the last one's.
  double sample_jitter = 0;
  double batch_jitter = 0;
  double jitter_decay = 0;
  bool jitter_follows_cycle = false;

  // From 0 to 1 and back.
  double Cycle(double progress) const;
  bool has_jitter() const { return sample_jitter != 0 || batch_jitter != 0; }
};

// The lambdas of a run's batches, which depend only on the seed and on how many came before.
class LambdaSequence {
 public:
  LambdaSequence(const LambdaSchedule& schedule, uint64_t seed)
      : schedule_(schedule), random_(seed, "lambda") {}

  Lambda Next(double progress);
  uint64_t batches() const { return batches_; }
  void Seek(uint64_t batches);

 private:
  void Advance();

  LambdaSchedule schedule_;
  Random random_;
  uint64_t batches_ = 0;
  // Of deviation 1 in the long run.
  double drift_ = 0;
};

class LossOptions {
 public:
  // The defaults are those of the net's style.
  explicit LossOptions(const Architecture& net);

  void Register(OptionSet& options);
  void RegisterSchedule(OptionSet& options);

  const Loss& loss() const;
  LambdaSchedule lambda() const;
  binpack::ScoreModel score_model() const;
  // The settings in one form, however they were spelled.
  OptionValues Identity() const;

 private:
  void RegisterRefinements(OptionSet& options);
  void RegisterVariation(OptionSet& options);

  Loss defaults_;
  Loss loss_;
  LambdaSchedule schedule_;
  std::optional<double> lambda_;
  std::optional<double> wdl_;
  std::optional<double> start_lambda_;
  std::optional<double> start_wdl_;
  std::optional<double> end_lambda_;
  std::optional<double> end_wdl_;
};

}  // namespace hone::nnue
