#include <algorithm>

#include "base/log.h"
#include "train/gradient_sum.h"
#include "train/minibatch_stepper.h"

namespace hone {
namespace {

// The gradient of a large table is the last to be finished, so that little is lost with the
// overlap, and its update is much of the step.
bool IsMostlyOneTable(const Layout& layout) {
  return std::ranges::any_of(
      layout.segments(), [&](const Segment& segment) { return 2 * segment.size > layout.size(); });
}

bool Shards(const StepperInputs& in, const Optimizer& optimizer) {
  const std::optional<bool> wish = in.options.cluster.shard_optimizer;
  if (wish == true && !optimizer.CanShard()) {
    FailUsage("--shard-optimizer cannot limit the change of each component, as this model asks");
  }
  return wish.value_or(optimizer.CanShard() && IsMostlyOneTable(in.parameters.layout));
}

// Ranks sum their gradients, and all make the same update.
class SummingStepper : public MinibatchStepper {
 public:
  explicit SummingStepper(const StepperInputs& inputs)
      : MinibatchStepper(inputs),
        exchange_(in_.cluster->NewExchange(in_.device)),
        sharded_(Shards(in_, updater_.optimizer())),
        gradients_(in_.device, in_.parameters, *exchange_,
                   {sharded_, in_.options.cluster.narrow_gradients}),
        end_replayer_(in_.device.NewReplayer()) {
    if (sharded_) updater_.optimizer().Shard(*exchange_);
    const int bytes = in_.options.cluster.narrow_gradients ? 2 : 4;
    Log("The ranks sum {:.3g} MB of gradients in each step{}",
        in_.parameters.layout.size() * bytes / 1e6,
        sharded_ ? ", and each updates a part of the weights" : "");
  }

 private:
  void Queue(const Batch& own) override {
    const auto run = [&](Replayer& replayer, FunctionRef<void()> work) {
      own.examples > 0 ? replayer.Run(own.shape, work) : work();
    };
    run(*replayer_, [&] {
      gradients_.Watch([&] {
        if (own.examples > 0) in_.task.Step(sums_.data());
      });
    });
    gradients_.Start();
    exchange_->Sum({sums_.data(), metric_count_});
    in_.task.Pool(*exchange_);
    gradients_.Finish();
    QueueUpdate();
    run(*end_replayer_, [&] { QueueEnd(true); });
  }

  std::unique_ptr<Exchange> exchange_;
  bool sharded_;
  GradientSum gradients_;
  std::unique_ptr<Replayer> end_replayer_;
};

}  // namespace

std::unique_ptr<Stepper> NewSummingStepper(const StepperInputs& inputs) {
  return std::make_unique<SummingStepper>(inputs);
}

}  // namespace hone
