#include "train/minibatch_stepper.h"

#include "compute/map.h"
#include "train/agreement.h"
#include "train/step_kernels.h"

namespace hone {

MinibatchStepper::MinibatchStepper(const StepperInputs& inputs)
    : in_(inputs),
      updater_(in_, in_.device, in_.parameters),
      metric_count_(std::ssize(in_.task.traits().metrics)),
      sums_(in_.device, metric_count_ + 1),
      replayer_(in_.device.NewReplayer()),
      copies_(in_.device),
      ring_(in_.device, sums_.size() * in_.plan.steps_per_execution),
      outcome_ring_(in_.device, in_.plan.steps_per_execution) {}

// Not in the constructor, after which ranks may still shard the optimizer.
void MinibatchStepper::Fuse() {
  Optimizer& optimizer = updater_.optimizer();
  if (optimizer.CanCopy()) copies_.Take(in_.task.HandOverCopies(), optimizer);
  if (in_.cluster != nullptr || !optimizer.CanGather()) return;
  for (const GatheredGradient& gradient : in_.task.HandOverGradients()) optimizer.Gather(gradient);
}

Stepper::Outcome MinibatchStepper::Step(int64_t done) {
  if (!std::exchange(fused_, true)) Fuse();
  const Batch own = in_.task.NextBatch(in_.plan.batch_of_all_ranks, in_.plan.ProgressAfter(done));
  Batch all = OfAllRanks(in_.ranks(), own);
  if (all.examples == 0) {
    if (in_.plan.open_ended) return Outcome::kNothingLeft;
    Fail("the data ended after {} of {} steps", done, in_.plan.steps);
  }
  const double rate = updater_.Begin(done, WeightOfUpdate(own, all));
  copies_.BeforeStep();
  Queue(own);
  updater_.End();
  queued_.push_back({done + 1, std::move(all), rate});
  return Outcome::kTaken;
}

void MinibatchStepper::Queue(const Batch& own) {
  if (own.examples == 0) {
    QueueUpdate();
    return QueueEnd(false);
  }
  replayer_->Run(own.shape, [&] {
    updater_.optimizer().CatchUp();
    in_.task.Step(sums_.data());
    QueueUpdate();
    QueueEnd(true);
  });
}

void MinibatchStepper::QueueUpdate() {
  updater_.optimizer().Update(sums_.data(), sums_.data() + metric_count_);
}

void MinibatchStepper::QueueEnd(bool commits) {
  const Optimizer& optimizer = updater_.optimizer();
  if (commits) in_.task.Commit(optimizer.outcome());
  in_.task.AfterUpdate();
  updater_.AddToAverage();
  ForEach(in_.device, sums_.size(),
          RecordStepOp{sums_.data(), ring_.data(), optimizer.outcome(), outcome_ring_.data(),
                       optimizer.scalars(), in_.plan.steps_per_execution,
                       static_cast<int>(sums_.size())});
}

std::vector<StepResult> MinibatchStepper::Collect() {
  copies_.Release();
  if (queued_.empty()) return {};
  const std::vector<double> ring = ring_.Download();
  const std::vector<UpdateOutcome> outcomes = outcome_ring_.Download();
  for (StepResult& result : queued_) {
    const int64_t place = result.step % in_.plan.steps_per_execution;
    const double* row = &ring[place * sums_.size()];
    result.sums.assign(row, row + metric_count_);
    result.gradient_squares = row[metric_count_];
    result.update = outcomes[place];
  }
  Combine(queued_);
  for (const StepResult& result : queued_) in_.task.Report(result);
  return std::exchange(queued_, {});
}

void MinibatchStepper::Publish() {
  if (!publishes()) return;
  copies_.Distrust();
  updater_.Publish();
  in_.task.AfterUpdate();
  in_.task.Refresh();
}

}  // namespace hone
