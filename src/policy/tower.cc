#include "policy/tower.h"

namespace hone::policy {

using Life = SquareBuffer::Life;
using Shortcut = Stage::Shortcut;

// A stage reads the sums of the two before it.
constexpr int kSumsInUse = 3;

Tower::Tower(Device& device, const Architecture& net, const Parameters& parameters, int capacity,
             Use use, bool fuse)
    : device_(device),
      parameters_(parameters),
      stages_(net.Stages()),
      partition_(device, capacity),
      kernels_(device, net, parameters, use),
      convolutions_(NewConvolutions(device, partition_, kernels_.Filters())),
      fused_(fuse ? NewFusedConvolutions(device, capacity, kernels_.Filters()) : nullptr) {
  const int width = Padded(net.channels);
  for (int stage = 0; stage < stage_count(); ++stage) {
    inputs_.emplace_back(device, partition_, Padded(stages_[stage].inputs),
                         KeepsInput(stage) ? Life::kBatch : Life::kScratch);
    if (use == Use::kTraining || stage < kSumsInUse)
      sums_.emplace_back(device, partition_, width, Life::kBatch);
    norms_.emplace_back(device, parameters, stages_[stage].norm, width, partition_.Parts(capacity));
  }
  inputs_.emplace_back(device, partition_, width, Life::kBatch);
  if (use == Use::kFrozen) return;
  activation_gradient_ = {device, partition_, width, Life::kBatch};
  stream_gradient_ = {device, partition_, width, Life::kBatch};
  branch_gradient_ = {device, partition_, width, Life::kScratch};
}

// By the value heads, or by a shortcut.
bool Tower::InputIsShared(int stage) const {
  return stage == stage_count() - 1 || ShortcutFrom(stage - 1) == Shortcut::kActivation;
}

// A CPU makes an input again, in cache, sooner than it could fetch it from memory.
bool Tower::KeepsInput(int stage) const { return device_.is_gpu() || InputIsShared(stage); }

Shortcut Tower::ShortcutFrom(int stage) const {
  return stage + 2 < stage_count() ? stages_[stage + 2].shortcut : Shortcut::kNone;
}

Matrix Tower::ShortcutInto(int stage, const Part& part) const {
  if (stages_[stage].shortcut == Shortcut::kActivation) return inputs_[stage - 1].Of(part);
  return stages_[stage].shortcut == Shortcut::kSum ? SumOf(stage - 2, part) : Matrix();
}

Matrix Tower::SumGradientOf(int stage, const Part& part) const {
  return (stages_[stage].shortcut == Shortcut::kNone ? branch_gradient_ : stream_gradient_)
      .Of(part);
}

Matrix Tower::SharedGradientOf(int stage, const Part& part) const {
  return InputIsShared(stage) ? stream_gradient_.Of(part) : Matrix();
}

void Tower::MakeInput(const DeviceBatch& batch, int stage, const Part& part) const {
  const Matrix input = inputs_[stage].Of(part);
  if (stage == 0) return ExpandPlanes(device_, batch.planes() + part.first, input);
  norms_[stage - 1].Activate(SumOf(stage - 1, part), input);
}

void Tower::ForwardStage(const DeviceBatch& batch, int stage, const Part& part,
                         bool measure) const {
  const Matrix sum = SumOf(stage, part);
  MakeInput(batch, stage, part);
  convolutions_->Forward(stage, part, inputs_[stage].Of(part), sum, Write::kAssign);
  const Matrix shortcut = ShortcutInto(stage, part);
  if (measure || shortcut) norms_[stage].Measure(part.index, sum, shortcut);
}

Matrix Tower::ForwardFused(const DeviceBatch& batch, int stage) const {
  const Part all = Part::Whole(batch.size());
  const Matrix input = inputs_[stage].Of(all);
  const MomentsOp after = {SumOf(stage, all), ShortcutInto(stage, all)};
  if (stage > 0) {
    return fused_->Forward(stage, {SumOf(stage - 1, all), norms_[stage - 1].coefficients(), input},
                           after);
  }
  MakeInput(batch, stage, all);
  return fused_->Forward(stage, {{}, {}, input}, after);
}

Features Tower::Forward(const DeviceBatch& batch, const BatchStatistics* record) {
  const int positions = batch.size();
  kernels_.Renew();
  convolutions_->Prepare();
  if (fused_) fused_->Prepare();
  for (int stage = 0; stage < stage_count(); ++stage) {
    Matrix tile_sums;
    if (fused_) {
      tile_sums = ForwardFused(batch, stage);
    } else {
      partition_.ForEach(positions, [&](const Part& part) {
        ForwardStage(batch, stage, part, record != nullptr);
      });
    }
    norms_[stage].Fit(record, partition_.Parts(positions), int64_t{positions} * games::kSquares,
                      tile_sums);
  }
  partition_.ForEach(positions, [&](const Part& part) { MakeInput(batch, stage_count(), part); });
  return {inputs_[stage_count() - 1].Whole(positions), inputs_.back().Whole(positions)};
}

Features Tower::FeatureGradients(int positions) const {
  return {stream_gradient_.Whole(positions), activation_gradient_.Whole(positions)};
}

void Tower::BackwardStage(const DeviceBatch& batch, int stage, const Part& part) const {
  const Matrix activation_gradient = activation_gradient_.Of(part);
  const Matrix sum_gradient = SumGradientOf(stage, part);
  norms_[stage].Backward(SumOf(stage, part), activation_gradient, sum_gradient,
                         ShortcutFrom(stage) == Shortcut::kSum ? Write::kAdd : Write::kAssign);
  if (!KeepsInput(stage)) MakeInput(batch, stage, part);
  convolutions_->Backward(stage, part, inputs_[stage].Of(part), sum_gradient,
                          stage == 0 ? Matrix() : activation_gradient);
  if (stage == 0) return;
  norms_[stage - 1].MeasureGradient(part.index, SumOf(stage - 1, part), activation_gradient,
                                    SharedGradientOf(stage, part));
}

void Tower::FinishGradients(int stage, int positions) const {
  convolutions_->FinishBackward(stage, positions);
  // Unless ranks wait for the gradients, one pass adds those of all stages.
  if (stage > 0 && !parameters_.on_finished) return;
  kernels_.AddGradients(stage, parameters_.on_finished ? stage + 1 : stage_count(),
                        partition_.capacity());
  parameters_.FinishedFrom(stages_[stage].convolution + kKernel);
}

// A filter's gradient runs beside the stage before, which writes the other of the two sums'
// gradients. Only the stem writes the same one, so it is not fused, and waits.
Matrix Tower::BackwardFused(int stage, int positions) const {
  const Part all = Part::Whole(positions);
  const Matrix activation_gradient = activation_gradient_.Of(all);
  const Matrix sum_gradient = SumGradientOf(stage, all);
  const Matrix tile_sums =
      fused_->Backward(stage,
                       {SumOf(stage, all), norms_[stage].coefficients(), activation_gradient,
                        sum_gradient, ShortcutFrom(stage) == Shortcut::kSum},
                       {SumOf(stage - 1, all), norms_[stage - 1].coefficients(),
                        activation_gradient, SharedGradientOf(stage, all)});
  if (stage + 1 < stage_count()) FinishGradients(stage + 1, positions);
  convolutions_->StartBackward(stage, all, inputs_[stage].Of(all), sum_gradient);
  if (stage == 1) FinishGradients(stage, positions);
  return tile_sums;
}

void Tower::Backward(const DeviceBatch& batch) {
  const int positions = batch.size();
  partition_.ForEach(positions, [&](const Part& part) {
    norms_.back().MeasureGradient(part.index, sums_.back().Of(part), activation_gradient_.Of(part),
                                  {});
  });
  Matrix tile_sums;
  for (int stage = stage_count() - 1; stage >= 0; --stage) {
    norms_[stage].FitGradient(partition_.Parts(positions), int64_t{positions} * games::kSquares,
                              tile_sums);
    if (fused_ && stage > 0) {
      tile_sums = BackwardFused(stage, positions);
    } else {
      partition_.ForEach(positions, [&](const Part& part) { BackwardStage(batch, stage, part); });
      FinishGradients(stage, positions);
    }
  }
}

}  // namespace hone::policy
