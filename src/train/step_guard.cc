#include "train/step_guard.h"

#include <cmath>
#include <numeric>

#include "base/log.h"
#include "optim/saved_state.h"

namespace hone {
namespace {

// A run of unknown length is given up early once it has skipped this many steps, and this many
// times its allowance so far.
constexpr int64_t kFewestHopelessSkips = 50;
constexpr double kHopelessExcess = 10;

std::string WhatIsLeft(const std::string& checkpoint) {
  return checkpoint.empty() ? "No model is written"
                            : "A new run can start from the last good checkpoint, " + checkpoint;
}

}  // namespace

StepGuard::StepGuard(const TaskTraits& traits, const RunPlan& plan)
    : most_skipped_(traits.most_skipped), plan_(plan) {}

bool StepGuard::Admit(const StepResult& result, const std::string& checkpoint) {
  const bool loss_is_finite = std::isfinite(std::reduce(result.sums.begin(), result.sums.end()));
  if (!result.update.skip && loss_is_finite && std::isfinite(result.gradient_squares)) return true;

  std::string place = fmt::format("step {}", result.step);
  if (!result.batch.name.empty()) place += fmt::format(" ({})", result.batch.name);
  if (!result.update.skip) {
    FailNotFinite(place, loss_is_finite ? "a gradient or an updated weight" : "the loss",
                  checkpoint);
  }
  const std::string_view what = loss_is_finite ? "a gradient" : "the loss";
  ++skipped_;
  if (IsHopeless(result.step)) {
    Fail("{}: {} is not finite, and so over {:g}% of all steps would be skipped. {}", place, what,
         100 * most_skipped_, WhatIsLeft(checkpoint));
  }
  Warn("Skipping {}: {} is not finite", place, what);
  return false;
}

bool StepGuard::IsHopeless(int64_t step) const {
  if (!plan_.open_ended) return skipped_ > most_skipped_ * plan_.steps;
  return skipped_ >= kFewestHopelessSkips && skipped_ > kHopelessExcess * most_skipped_ * step;
}

void StepGuard::Conclude(int64_t steps, bool finished) const {
  if (finished && skipped_ > most_skipped_ * steps) {
    Fail("{} of {} steps were skipped, which is over {:g}%. No model is written", skipped_, steps,
         100 * most_skipped_);
  }
  if (skipped_ > 0) Warn("Skipped {} of {} steps", skipped_, steps);
}

void StepGuard::FailNotFinite(const std::string& place, std::string_view what,
                              const std::string& checkpoint) {
  Fail("{}: {} is not finite; a lower --learning-rate or --clip-norm may help. {}", place, what,
       WhatIsLeft(checkpoint));
}

void StepGuard::List(SavedState& state) { state.Add("skipped-steps", &skipped_); }

}  // namespace hone
