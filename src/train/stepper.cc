#include "train/stepper.h"

#include "base/log.h"
#include "compute/map.h"
#include "train/minibatch_stepper.h"
#include "train/step_kernels.h"

namespace hone {

std::unique_ptr<Stepper> NewStepper(const StepperInputs& inputs) {
  const ClusterOptions& cluster = inputs.options.cluster;
  if (inputs.options.optimizer.method == Method::kOwlqn) return NewFullBatchStepper(inputs);
  if (inputs.cluster == nullptr) {
    if (cluster.async || cluster.sync_interval > 1) {
      Log("This process is on its own, so --{} changes nothing",
          cluster.async ? "async" : "sync-interval");
    }
    return std::make_unique<MinibatchStepper>(inputs);
  }
  if (cluster.async) return NewAsyncStepper(inputs);
  return cluster.sync_interval > 1 ? NewAveragingStepper(inputs) : NewSummingStepper(inputs);
}

bool WeightsAreFinite(Device& device, const Parameters& parameters) {
  const Buffer<double> taint(device, 1);
  Map(device, {parameters.layout.blocks(), Layout::kBlock}, TaintOp{parameters.weights.data()},
      taint.data());
  return taint.Download().front() == 0;
}

}  // namespace hone
