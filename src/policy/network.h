#pragma once

#include <memory>

#include "optim/parameters.h"
#include "optim/update_outcome.h"
#include "policy/frozen_network.h"
#include "policy/loss.h"

namespace hone {
class Exchange;
}

namespace hone::policy {

// The network in training, for batches of up to `capacity` positions. Every method only queues
// work, and reads the weights as they are then. `metrics` are those of Loss::Add.
class Network {
 public:
  // `teacher` may be null. Otherwise it runs on every batch that is scored. If `parameters` have no
  // gradients, it keeps nothing for a backward pass, and must not Step. `fuse` is Tower's.
  Network(Device& device, const Architecture& net, const Parameters& parameters,
          const LossOptions& loss, int capacity, FrozenNetwork* teacher = nullptr,
          bool fuse = false);
  ~Network();

  // Tells Commit the number of the step, from 1. Not to be replayed.
  void BeginStep(int64_t step);
  // Between Step and Commit, gives Commit the statistics of all ranks' batches together. This
  // rank's may be empty, and then had no Step. Not to be replayed.
  void Pool(const DeviceBatch& batch, Exchange& exchange);

  // These four can be replayed, with the batch's size as the shape.

  // Normalises by the batch's own statistics, and adds kGradientScale times the summed gradients.
  void Step(const DeviceBatch& batch, double* metrics);
  // Moves the moving statistics toward those of that step, unless it was skipped.
  void Commit(const UpdateOutcome* outcome);
  // Normalises by the moving statistics. It changes neither them nor the gradients.
  void Evaluate(const DeviceBatch& batch, double* metrics);
  // Adds `factor` times the sum of the squares of all kernels to *total, in device memory.
  void AddKernelSquares(float factor, double* total);

  // Forward only, and not to be replayed. After calls with `earlier_batches` 0, 1, 2... the moving
  // statistics are the plain average of those batches' own.
  void Refresh(const DeviceBatch& batch, int64_t earlier_batches);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace hone::policy
