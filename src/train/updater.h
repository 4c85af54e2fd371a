#pragma once

#include <optional>

#include "optim/optimizer.h"
#include "train/stepper.h"

namespace hone {

// What turns a step's gradients into new weights: the schedule, the rule and the running average.
class Updater {
 public:
  // It works on these parameters, which need not be those of `run`.
  Updater(const StepperInputs& run, Device& device, Parameters& parameters);

  Optimizer& optimizer() { return optimizer_; }

  // The parts of the step that follows `done` others, around the optimizer's own. Begin returns the
  // rate, and AddToAverage may be replayed.
  double Begin(int64_t done, double batch_weight);
  void AddToAverage();
  void End();

  // As in Stepper.
  void Observe(double loss);
  bool publishes() const { return average_ || optimizer_.publishes(); }
  void Publish() { average_ ? average_->Publish() : optimizer_.Publish(); }
  void List(SavedState& state);

 private:
  int64_t ShiftOfSteps() const;
  double RateAfter(int64_t done) const;

  StepperInputs run_;
  TaskTraits traits_;
  Schedule schedule_;
  Optimizer optimizer_;
  std::optional<RunningAverage> average_;
  bool has_begun_ = false;
};

}  // namespace hone
