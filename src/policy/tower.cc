#include "policy/tower.h"

namespace hone::policy {

using Life = SquareBuffer::Life;
using Shortcut = Stage::Shortcut;

// A stage reads the sums of the two before it.
constexpr int kSumsInUse = 3;

Tower::Tower(Device& device, const Architecture& net, const Parameters& parameters, int capacity,
             Use use)
    : device_(device),
      parameters_(parameters),
      stages_(net.Stages()),
      partition_(device, capacity),
      kernels_(device, net, parameters, use),
      convolutions_(NewConvolutions(device, partition_, kernels_.Filters())) {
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
  Matrix shortcut;
  if (stages_[stage].shortcut == Shortcut::kActivation) shortcut = inputs_[stage - 1].Of(part);
  if (stages_[stage].shortcut == Shortcut::kSum) shortcut = SumOf(stage - 2, part);
  if (measure || shortcut) norms_[stage].Measure(part.index, sum, shortcut);
}

Features Tower::Forward(const DeviceBatch& batch, const BatchStatistics* record) {
  const int positions = batch.size();
  kernels_.Renew();
  convolutions_->Prepare();
  for (int stage = 0; stage < stage_count(); ++stage) {
    partition_.ForEach(
        positions, [&](const Part& part) { ForwardStage(batch, stage, part, record != nullptr); });
    norms_[stage].Fit(record, partition_.Parts(positions), int64_t{positions} * games::kSquares);
  }
  partition_.ForEach(positions, [&](const Part& part) { MakeInput(batch, stage_count(), part); });
  return {inputs_[stage_count() - 1].Whole(positions), inputs_.back().Whole(positions)};
}

Features Tower::FeatureGradients(int positions) const {
  return {stream_gradient_.Whole(positions), activation_gradient_.Whole(positions)};
}

void Tower::BackwardStage(const DeviceBatch& batch, int stage, const Part& part) const {
  const Matrix activation_gradient = activation_gradient_.Of(part);
  const Matrix stream_gradient = stream_gradient_.Of(part);
  const Matrix sum_gradient =
      stages_[stage].shortcut == Shortcut::kNone ? branch_gradient_.Of(part) : stream_gradient;
  norms_[stage].Backward(SumOf(stage, part), activation_gradient, sum_gradient,
                         ShortcutFrom(stage) == Shortcut::kSum ? Write::kAdd : Write::kAssign);
  if (!KeepsInput(stage)) MakeInput(batch, stage, part);
  convolutions_->Backward(stage, part, inputs_[stage].Of(part), sum_gradient,
                          stage == 0 ? Matrix() : activation_gradient);
  if (stage == 0) return;
  norms_[stage - 1].MeasureGradient(part.index, SumOf(stage - 1, part), activation_gradient,
                                    InputIsShared(stage) ? stream_gradient : Matrix());
}

void Tower::Backward(const DeviceBatch& batch) {
  const int positions = batch.size();
  partition_.ForEach(positions, [&](const Part& part) {
    norms_.back().MeasureGradient(part.index, sums_.back().Of(part), activation_gradient_.Of(part),
                                  {});
  });
  int unfinished = stage_count();
  for (int stage = stage_count() - 1; stage >= 0; --stage) {
    norms_[stage].FitGradient(partition_.Parts(positions), int64_t{positions} * games::kSquares);
    partition_.ForEach(positions, [&](const Part& part) { BackwardStage(batch, stage, part); });
    convolutions_->FinishBackward(stage, positions);
    // Unless ranks wait for the gradients, one pass adds those of all stages.
    if (stage > 0 && !parameters_.on_finished) continue;
    kernels_.AddGradients(stage, std::exchange(unfinished, stage), partition_.capacity());
    parameters_.FinishedFrom(stages_[stage].convolution + kKernel);
  }
}

}  // namespace hone::policy
