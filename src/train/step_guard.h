#pragma once

#include <string>

#include "train/task.h"
#include "train/trainer_options.h"

namespace hone {

// Decides what a step that is not finite means for the job. `checkpoint` is the newest one, or "".
class StepGuard {
 public:
  StepGuard(const TaskTraits& traits, const RunPlan& plan);

  // False, with a warning, for a skipped step. Fails if the job cannot go on.
  bool Admit(const StepResult& result, const std::string& checkpoint);
  // Fails if the run is finished and has skipped too many of its `steps`.
  void Conclude(int64_t steps, bool finished) const;
  [[noreturn]] static void FailNotFinite(const std::string& place, std::string_view what,
                                         const std::string& checkpoint);

  void List(SavedState& state);

 private:
  bool IsHopeless(int64_t step) const;

  double most_skipped_;
  const RunPlan& plan_;
  int64_t skipped_ = 0;
};

}  // namespace hone
