#include <cmath>

#include "base/log.h"
#include "compute/map.h"
#include "optim/optimizer.h"
#include "train/step_kernels.h"
#include "train/stepper.h"

namespace hone {
namespace {

class MinibatchStepper : public Stepper {
 public:
  explicit MinibatchStepper(const StepperInputs& inputs)
      : in_(inputs),
        traits_(in_.task.traits()),
        schedule_(in_.options.schedule, in_.plan.steps, in_.plan.steps_per_epoch),
        optimizer_(in_.device, in_.parameters, in_.options.optimizer, traits_.skip_non_finite,
                   in_.task.sparse_tables()),
        sums_(in_.device, traits_.metrics.size() + 1),
        ring_(in_.device, sums_.size() * in_.plan.steps_per_execution),
        outcome_ring_(in_.device, in_.plan.steps_per_execution),
        replayer_(in_.device.NewReplayer()) {
    schedule_.WarnIfCutShort();
    if (in_.options.average.window > 0) {
      average_.emplace(in_.device, in_.parameters, in_.options.average,
                       std::max(1.0, std::ceil(in_.plan.steps_per_pass)));
    }
  }

  Outcome Step(int64_t done) override {
    Batch batch = in_.task.NextBatch(in_.options.batch_size, ShareOfRun(done, in_.plan.steps));
    if (batch.examples == 0) {
      if (in_.plan.open_ended) return Outcome::kNothingLeft;
      Fail("the data ended after {} of {} steps", done, in_.plan.steps);
    }
    const double rate = *in_.options.optimizer.learning_rate * schedule_.Factor(done);
    optimizer_.BeginStep(done + 1, rate, GradientFactor(traits_, batch.weight));
    if (average_) average_->BeginStep();
    replayer_->Run(batch.shape, [&] { QueueStep(); });
    if (average_) average_->EndStep();
    queued_.push_back({done + 1, std::move(batch), rate});
    return Outcome::kTaken;
  }

  std::vector<StepResult> Collect() override {
    if (queued_.empty()) return {};
    const std::vector<double> ring = ring_.Download();
    const std::vector<UpdateOutcome> outcomes = outcome_ring_.Download();
    for (StepResult& result : queued_) {
      const int64_t place = result.step % in_.plan.steps_per_execution;
      const double* row = &ring[place * sums_.size()];
      result.sums.assign(row, row + traits_.metrics.size());
      result.gradient_squares = row[traits_.metrics.size()];
      result.update = outcomes[place];
      in_.task.Report(result);
    }
    return std::exchange(queued_, {});
  }

  bool WeightsAreFinite() const override {
    const Buffer<double> taint(in_.device, 1);
    Map(in_.device, {in_.parameters.layout.blocks(), Layout::kBlock},
        TaintOp{in_.parameters.weights.data()}, taint.data());
    return taint.Download().front() == 0;
  }

  void Observe(double loss) override {
    if (!schedule_.Observe(loss)) return;
    Log("Validation has stopped improving: the rate drops to {:g}",
        *in_.options.optimizer.learning_rate * schedule_.Factor(in_.plan.steps));
  }

  bool publishes() const override { return average_ || optimizer_.publishes(); }

  void Publish() override {
    if (!publishes()) return;
    average_ ? average_->Publish() : optimizer_.Publish();
    in_.task.AfterUpdate();
    in_.task.Refresh();
  }

  void List(SavedState& state) override {
    schedule_.List(state);
    optimizer_.List(state);
    if (average_) average_->List(state);
  }

 private:
  void QueueStep() {
    optimizer_.CatchUp();
    in_.task.Step(sums_.data());
    optimizer_.Update(sums_.data(), sums_.data() + traits_.metrics.size());
    in_.task.Commit(optimizer_.outcome());
    in_.task.AfterUpdate();
    if (average_) average_->Add();
    ForEach(in_.device, sums_.size(),
            RecordStepOp{sums_.data(), ring_.data(), optimizer_.outcome(), outcome_ring_.data(),
                         optimizer_.scalars(), in_.plan.steps_per_execution,
                         static_cast<int>(sums_.size())});
  }

  StepperInputs in_;
  TaskTraits traits_;
  Schedule schedule_;
  Optimizer optimizer_;
  std::optional<RunningAverage> average_;
  // The task's metrics, then the optimizer's report.
  Buffer<double> sums_;
  Buffer<double> ring_;
  Buffer<UpdateOutcome> outcome_ring_;
  std::unique_ptr<Replayer> replayer_;
  std::vector<StepResult> queued_;
};

}  // namespace

std::unique_ptr<Stepper> NewMinibatchStepper(const StepperInputs& inputs) {
  return std::make_unique<MinibatchStepper>(inputs);
}

}  // namespace hone
