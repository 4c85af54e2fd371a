#pragma once

#include "policy/device_batch.h"
#include "policy/heads.h"
#include "policy/norm.h"
#include "policy/operands.h"

namespace hone::policy {

// The stages of a network in training. A norm needs the whole batch, so each stage is one sweep
// over the parts: it applies the last norm, convolves, and measures for the next.
class Tower {
 public:
  Tower(Device& device, const Architecture& net, const Parameters& parameters, int capacity,
        Use use);

  // See Norm::Fit for `record`.
  Features Forward(const DeviceBatch& batch, const BatchStatistics* record);
  // To be filled between Forward and Backward.
  Features FeatureGradients(int positions) const;
  // Follows that of the heads, whose tensors come last in the layout.
  void Backward(const DeviceBatch& batch);

 private:
  int stage_count() const { return static_cast<int>(stages_.size()); }
  Matrix SumOf(int stage, const Part& part) const { return sums_[stage % sums_.size()].Of(part); }
  bool InputIsShared(int stage) const;
  bool KeepsInput(int stage) const;
  Stage::Shortcut ShortcutFrom(int stage) const;

  void MakeInput(const DeviceBatch& batch, int stage, const Part& part) const;
  void ForwardStage(const DeviceBatch& batch, int stage, const Part& part, bool measure) const;
  void BackwardStage(const DeviceBatch& batch, int stage, const Part& part) const;

  Device& device_;
  const Parameters& parameters_;
  std::vector<Stage> stages_;
  Partition partition_;
  StageKernels kernels_;
  std::unique_ptr<Convolutions> convolutions_;
  std::vector<Norm> norms_;
  // Of each stage, and then of the policy's last layer.
  std::vector<SquareBuffer> inputs_;
  // Of each stage; without a backward pass, of the last three.
  std::vector<SquareBuffer> sums_;
  SquareBuffer activation_gradient_;
  // Of the sums that have a shortcut, and of the others.
  SquareBuffer stream_gradient_;
  SquareBuffer branch_gradient_;
};

}  // namespace hone::policy
