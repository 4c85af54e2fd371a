#pragma once

#include "policy/device_batch.h"
#include "policy/fused_convolutions.h"
#include "policy/heads.h"
#include "policy/norm.h"
#include "policy/operands.h"

namespace hone::policy {

// The stages of a network in training. A norm needs the whole batch, so each stage is one sweep
// over the parts: it applies the last norm, convolves, and measures for the next.
class Tower {
 public:
  // `fuse` asks for FusedConvolutions, where the device has them.
  Tower(Device& device, const Architecture& net, const Parameters& parameters, int capacity,
        Use use, bool fuse);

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
  // Empty if there is none.
  Matrix ShortcutInto(int stage, const Part& part) const;
  Matrix SumGradientOf(int stage, const Part& part) const;
  // What other layers than the stage give to its input's gradient; may be empty.
  Matrix SharedGradientOf(int stage, const Part& part) const;

  void MakeInput(const DeviceBatch& batch, int stage, const Part& part) const;
  void ForwardStage(const DeviceBatch& batch, int stage, const Part& part, bool measure) const;
  void BackwardStage(const DeviceBatch& batch, int stage, const Part& part) const;
  void FinishGradients(int stage, int positions) const;

  // These two return the tiles' sums.
  Matrix ForwardFused(const DeviceBatch& batch, int stage) const;
  Matrix BackwardFused(int stage, int positions) const;

  Device& device_;
  const Parameters& parameters_;
  std::vector<Stage> stages_;
  Partition partition_;
  StageKernels kernels_;
  std::unique_ptr<Convolutions> convolutions_;
  // May be null. Otherwise `convolutions_` only finds the filters' gradients.
  std::unique_ptr<FusedConvolutions> fused_;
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
