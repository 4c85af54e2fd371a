#pragma once

#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "compute/buffer.h"
#include "speech/plan.h"

namespace hone::speech {

// The times through which gradients flow.
struct TimeRange {
  int64_t first = std::numeric_limits<int32_t>::min();
  int64_t last = std::numeric_limits<int32_t>::max();
};

// Where a minibatch lies on the device.
struct Workspace {
  int sequences = 0;
  // The steps of input nodes, one after another, each padded by PaddedFloats.
  const float* inputs = nullptr;
  float* slots = nullptr;
};

// Queues the operations of a plan.
class Execution {
 public:
  // `layers` has a layer for each component node, by the node's place, and must outlive this.
  Execution(Device& device, Plan plan, Pass pass, TimeRange gradient_times,
            std::span<const std::unique_ptr<Layer>> layers);

  const Plan& plan() const { return plan_; }
  // Floats for each sequence: those of the inputs before that step, or of all of them.
  int64_t InputsBefore(int step) const { return inputs_before_[step]; }
  int64_t input_floats() const { return inputs_before_.back(); }
  int64_t slot_floats() const { return plan_.slot_begin.back(); }
  // How many of a step's frames its natural gradient sees.
  int LearningFrames(const Step& step) const;

  void Forward(const Workspace& workspace) const;
  // After each step, calls `finish_from` with its Step::finished_from.
  void Backward(const Workspace& workspace, FunctionRef<void(int)> finish_from) const;
  Matrix Output(const Workspace& workspace, int step) const;
  Matrix OutputGradient(const Workspace& workspace, int step) const;

 private:
  // Addresses in table_memory_.
  struct Tables {
    const int32_t* times;
    std::vector<const int32_t*> frames;
  };

  // The frames [first, second) of a step whose gradient counts.
  std::pair<int, int> GradientFrames(const Step& step) const;
  Matrix Slot(const Workspace& workspace, int slot, const Step& step, int cols) const;
  std::vector<Matrix> Inputs(const Workspace& workspace, const Step& step) const;
  std::vector<Matrix> InputGradients(const Workspace& workspace, const Step& step) const;
  void Gather(const Workspace& workspace, int place) const;
  void Distribute(const Workspace& workspace, int place) const;
  // Returns the sums of the input gradient, if the layer has them.
  const double* BackwardThrough(const Workspace& workspace, int place, const double* sums) const;

  Device& device_;
  Plan plan_;
  Pass pass_;
  TimeRange gradient_times_;
  std::span<const std::unique_ptr<Layer>> layers_;
  std::vector<int64_t> inputs_before_ = {0};
  Buffer<int32_t> table_memory_;
  std::vector<Tables> tables_;
};

}  // namespace hone::speech
