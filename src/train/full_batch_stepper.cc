#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/signals.h"
#include "optim/owlqn.h"
#include "optim/saved_state.h"
#include "train/agreement.h"
#include "train/stepper.h"

namespace hone {
namespace {

// A step is one iteration of OWL-QN. Every evaluation reads the same first epoch of the data, with
// the task's own schedules at their end, so that the objective stands still.
class FullBatchStepper : public Stepper {
 public:
  explicit FullBatchStepper(const StepperInputs& inputs)
      : in_(inputs),
        traits_(in_.task.traits()),
        start_(in_.task.Cursor()),
        owlqn_(in_.device, in_.parameters, in_.options.optimizer),
        sums_(in_.device, traits_.metrics.size()),
        pass_gradients_(in_.device, in_.parameters.layout.size()),
        exchange_(in_.cluster != nullptr ? in_.cluster->NewExchange(in_.device) : nullptr) {}

  Outcome Step(int64_t done) override {
    latest_.batch.examples = 0;
    switch (owlqn_.Iterate([&] { return Evaluate(); })) {
      case Owlqn::Outcome::kMoved:
        break;
      case Owlqn::Outcome::kGivenUp:
        return Outcome::kInterrupted;
      case Owlqn::Outcome::kConverged:
        Log("OWL-QN has converged after {} iterations", done);
        return Outcome::kNothingLeft;
      case Owlqn::Outcome::kNoDescent:
        if (done == 0) Fail("step 1: the line search of OWL-QN finds no lower loss");
        Warn("The line search of OWL-QN finds no lower loss, so it ends after {} iterations", done);
        return Outcome::kNothingLeft;
      case Owlqn::Outcome::kNotFinite:
        Fail("step {}: the loss or its gradient is not finite", done + 1);
    }
    latest_.step = done + 1;
    latest_.gradient_squares = owlqn_.slope_squares();
    made_.push_back(latest_);
    return Outcome::kTaken;
  }

  std::vector<StepResult> Collect() override { return std::exchange(made_, {}); }

  void List(SavedState& state) override { owlqn_.List(state); }

 private:
  std::optional<Owlqn::Value> Evaluate() {
    in_.task.AfterUpdate();
    in_.task.Seek(start_);
    sums_.Zero();
    pass_gradients_.Zero();
    const Buffer<float>& gradients = in_.parameters.gradients;
    double weight = 0;
    for (int64_t left = std::ceil(in_.plan.examples_per_epoch); left > 0;) {
      if (OnAnyRank(in_.ranks(), StopSignal() != 0)) return std::nullopt;
      const Batch own = in_.task.NextBatch(std::min(left, in_.plan.batch_of_all_ranks), 1);
      const Batch batch = OfAllRanks(in_.ranks(), own);
      if (batch.examples == 0) Fail("the data ended {} examples before the end of its pass", left);
      // A step expects gradients of zero, so the total is gathered elsewhere.
      gradients.Zero();
      if (own.examples > 0) in_.task.Step(sums_.data());
      owlqn_.Combine(pass_gradients_, 1, pass_gradients_, 1, gradients);
      left -= batch.examples;
      latest_.batch.examples += batch.examples;
      weight += batch.weight;
    }
    if (exchange_) {
      exchange_->Sum({pass_gradients_.data(), in_.parameters.layout.size()});
      exchange_->Sum({sums_.data(), static_cast<int64_t>(sums_.size())});
      exchange_->Join();
    }
    in_.device.Copy(gradients.data(), pass_gradients_.data(), gradients.bytes());
    latest_.sums = sums_.Download();
    latest_.batch.weight = weight;
    const double factor = GradientFactor(traits_, weight);
    return Owlqn::Value{latest_.sums.front() * factor * traits_.gradient_scale, factor};
  }

  StepperInputs in_;
  TaskTraits traits_;
  std::string start_;
  Owlqn owlqn_;
  Buffer<double> sums_;
  Buffer<float> pass_gradients_;
  std::unique_ptr<Exchange> exchange_;
  StepResult latest_;
  std::vector<StepResult> made_;
};

}  // namespace

std::unique_ptr<Stepper> NewFullBatchStepper(const StepperInputs& inputs) {
  return std::make_unique<FullBatchStepper>(inputs);
}

}  // namespace hone
