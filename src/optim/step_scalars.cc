#include "optim/step_scalars.h"

#include <cmath>

namespace hone {
namespace {

constexpr int kRangerMergePeriod = 6;
constexpr int kRangerLiteMergePeriod = 5;
// Ranger trusts its second moment once that stands for more samples than this.
constexpr double kFewestSamples = 5;

// The rectification of RAdam (Liu and others, 2020).
void Rectify(double beta2, StepScalars& now) {
  const double decayed = std::pow(beta2, now.step);
  const double most = 2 / (1 - beta2) - 1;
  const double samples = most - 2 * now.step * decayed / (1 - decayed);
  if (samples > kFewestSamples) {
    now.root_factor = 1;
    now.moment_factor *= std::sqrt((1 - decayed) * (samples - 4) * (samples - 2) * most /
                                   ((most - 4) * (most - 2) * samples));
  } else {
    now.root_factor = 0;
    now.epsilon = 1;
  }
}

void SetCorrections(const OptimizerOptions& options, StepScalars& now) {
  if (!options.beta1 || !options.bias_correction.value_or(true)) return;
  now.moment_factor = 1 / (1 - std::pow(*options.beta1, now.step));
  now.root_factor = 1 / std::sqrt(1 - std::pow(*options.beta2, now.step));
  if (options.method == Method::kRanger) {
    Rectify(*options.beta2, now);
    now.merge_slow = now.step % kRangerMergePeriod == 0;
  } else if (options.method == Method::kRangerLite) {
    const int64_t even_step = now.step + now.step % 2;
    now.moment_factor = 1 / (1 - std::pow(*options.beta1, even_step)) / std::sqrt(5.0);
    now.merge_slow = now.step % kRangerLiteMergePeriod == 0;
  }
}

}  // namespace

StepScalars ScalarsOfStep(const OptimizerOptions& options, int64_t step, double rate,
                          double gradient_factor) {
  StepScalars now = {.step = step,
                     .rate = static_cast<float>(rate),
                     .gradient_factor = static_cast<float>(gradient_factor),
                     .moment_factor = 1,
                     .root_factor = 1,
                     .epsilon = static_cast<float>(options.epsilon.value_or(0)),
                     .merge_slow = false};
  SetCorrections(options, now);
  return now;
}

}  // namespace hone
