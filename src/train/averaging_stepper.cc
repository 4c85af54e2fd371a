#include "base/log.h"
#include "compute/map.h"
#include "optim/saved_state.h"
#include "optim/vector_kernels.h"
#include "train/minibatch_stepper.h"
#include "train/step_kernels.h"

namespace hone {
namespace {

// Each rank updates a model of its own, and every so often they average them. The optimizer's state
// is averaged too, so that one checkpoint holds all of a run.
class AveragingStepper : public MinibatchStepper {
 public:
  explicit AveragingStepper(const StepperInputs& inputs)
      : MinibatchStepper(inputs),
        exchange_(in_.cluster->NewExchange(in_.device)),
        share_(1.0F / static_cast<float>(in_.ranks().size())),
        common_(in_.device, in_.parameters.layout.size()) {
    updater_.optimizer().List(rule_state_);
    Log("The ranks average their models every {} steps", in_.options.cluster.sync_interval);
  }

  Outcome Step(int64_t done) override {
    if (!apart_) in_.device.Copy(common_.data(), in_.parameters.weights.data(), common_.bytes());
    const Outcome outcome = MinibatchStepper::Step(done);
    apart_ |= outcome == Outcome::kTaken;
    if (apart_ && (outcome != Outcome::kTaken || done + 1 == in_.plan.NextMilestone(done) ||
                   (done + 1) % in_.options.cluster.sync_interval == 0)) {
      Average();
    }
    return outcome;
  }

  bool apart() const override { return apart_; }

 private:
  double WeightOfUpdate(const Batch& own, const Batch& /*all*/) const override {
    return own.weight;
  }

  // A step counts as skipped if any rank skipped it.
  void Combine(std::vector<StepResult>& results) override {
    std::vector<double> sums;
    for (const StepResult& result : results) {
      sums.insert(sums.end(), result.sums.begin(), result.sums.end());
      sums.insert(sums.end(), {result.gradient_squares * share_, result.update.skip ? 1.0 : 0.0});
    }
    in_.ranks().Sum(sums);
    auto next = sums.begin();
    for (StepResult& result : results) {
      for (double& sum : result.sums) sum = *next++;
      result.gradient_squares = *next++;
      result.update.skip = *next++ > 0;
    }
  }

  // It is the changes that are averaged, so that frozen weights keep their bits.
  void Average() {
    copies_.Distrust();
    float* weights = in_.parameters.weights.data();
    const Extent blocks = {in_.parameters.layout.blocks(), Layout::kBlock};
    Map(in_.device, blocks, CombineOp{weights, 1, weights, -1, common_.data()});
    exchange_->Sum({weights, in_.parameters.layout.size()});
    for (const SavedState::Array& array : rule_state_.arrays) {
      auto* values = static_cast<float*>(array.data);
      const auto size = static_cast<int64_t>(array.bytes / sizeof(float));
      ForEach(in_.device, size, ScaleOp{values, share_});
      exchange_->Sum({values, size});
    }
    exchange_->Join();
    Map(in_.device, blocks, CombineOp{weights, share_, weights, 1, common_.data()});
    in_.task.AfterUpdate();
    apart_ = false;
  }

  std::unique_ptr<Exchange> exchange_;
  float share_;
  // The weights of the last average.
  Buffer<float> common_;
  SavedState rule_state_;
  bool apart_ = false;
};

}  // namespace

std::unique_ptr<Stepper> NewAveragingStepper(const StepperInputs& inputs) {
  return std::make_unique<AveragingStepper>(inputs);
}

}  // namespace hone
