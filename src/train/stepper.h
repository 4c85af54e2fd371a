#pragma once

#include <memory>
#include <vector>

#include "cluster/cluster.h"
#include "optim/parameters.h"
#include "train/task.h"
#include "train/trainer_options.h"

namespace hone {

// The part of the loop that moves the weights: by minibatches, or by whole passes. All ranks make
// the same calls.
class Stepper {
 public:
  enum class Outcome { kTaken, kInterrupted, kNothingLeft };

  virtual ~Stepper() = default;

  // Makes or queues the step that follows `done` others.
  virtual Outcome Step(int64_t done) = 0;
  // Waits for the steps since the last call, of which there are at most steps_per_execution.
  virtual std::vector<StepResult> Collect() = 0;

  // Whether the ranks have different weights at the moment. They never have at a milestone.
  virtual bool apart() const { return false; }
  // Says that this rank would like that to end soon.
  virtual void AskToMeet() {}

  // Reports a validation's figure, of which lower is better.
  virtual void Observe(double /*loss*/) {}
  // Whether other weights than the raw ones are validated and saved.
  virtual bool publishes() const { return false; }
  // Overwrites the raw weights with those.
  virtual void Publish() {}

  // Before a checkpoint: completes what was listed, and picks the cursor to save of this rank's and
  // the others'.
  virtual void Settle(std::string& /*cursor*/) {}
  virtual void List(SavedState& state) = 0;
  virtual void LogSummary() const {}
};

// What a stepper works on. All of it must outlive the stepper.
struct StepperInputs {
  Device& device;
  Parameters& parameters;
  Task& task;
  const TrainerOptions& options;
  const RunPlan& plan;
  // Null for a process on its own.
  Cluster* cluster;

  Ranks& ranks() const { return RanksOf(cluster); }
};

// The one that the options and the number of ranks call for.
std::unique_ptr<Stepper> NewStepper(const StepperInputs& inputs);

std::unique_ptr<Stepper> NewSummingStepper(const StepperInputs& inputs);
std::unique_ptr<Stepper> NewAveragingStepper(const StepperInputs& inputs);
std::unique_ptr<Stepper> NewAsyncStepper(const StepperInputs& inputs);
std::unique_ptr<Stepper> NewFullBatchStepper(const StepperInputs& inputs);

// Catches what a task's own updates have done, which no step's result shows.
bool WeightsAreFinite(Device& device, const Parameters& parameters);

// What the summed gradients of a task are multiplied by before a rule sees them.
inline double GradientFactor(const TaskTraits& traits, double weight) {
  return 1 / (traits.gradient_scale * (traits.divide_by_weight && weight > 0 ? weight : 1));
}

}  // namespace hone
