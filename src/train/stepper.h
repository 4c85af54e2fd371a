#pragma once

#include <memory>
#include <vector>

#include "optim/parameters.h"
#include "train/task.h"
#include "train/trainer_options.h"

namespace hone {

// The part of the loop that moves the weights: by minibatches, or by whole passes.
class Stepper {
 public:
  enum class Outcome { kTaken, kInterrupted, kNothingLeft };

  virtual ~Stepper() = default;

  // Makes or queues the step that follows `done` others.
  virtual Outcome Step(int64_t done) = 0;
  // Waits for the steps since the last call, of which there are at most steps_per_execution.
  virtual std::vector<StepResult> Collect() = 0;

  // Catches what a task's own updates have done, which no step's result shows.
  virtual bool WeightsAreFinite() const { return true; }

  // Reports a validation's figure, of which lower is better.
  virtual void Observe(double /*loss*/) {}
  // Whether other weights than the raw ones are validated and saved.
  virtual bool publishes() const { return false; }
  // Overwrites the raw weights with those.
  virtual void Publish() {}

  virtual void List(SavedState& state) = 0;
};

// What a stepper works on. All of it must outlive the stepper.
struct StepperInputs {
  Device& device;
  Parameters& parameters;
  Task& task;
  const TrainerOptions& options;
  const RunPlan& plan;
};

std::unique_ptr<Stepper> NewMinibatchStepper(const StepperInputs& inputs);
std::unique_ptr<Stepper> NewFullBatchStepper(const StepperInputs& inputs);

// What the summed gradients of a task are multiplied by before a rule sees them.
inline double GradientFactor(const TaskTraits& traits, double weight) {
  return 1 / (traits.gradient_scale * (traits.divide_by_weight && weight > 0 ? weight : 1));
}

}  // namespace hone
