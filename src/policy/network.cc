#include "policy/network.h"

#include <algorithm>

#include "compute/map.h"
#include "policy/operand_kernels.h"
#include "policy/tower.h"

namespace hone::policy {
namespace {

// The moving statistics remember about a tenth of the steps so far, and at most a hundred. Those of
// a short run would otherwise still hold much of where they began.
float NewestBatchShare(int64_t step) { return std::max(0.01F, 10.0F / (step + 9)); }

std::vector<float> DecaysOfBlocks(const Layout& layout) {
  std::vector<float> decays;
  for (const Segment& segment : layout.segments()) {
    decays.resize(decays.size() + Layout::BlocksFor(segment.size), segment.decay);
  }
  return decays;
}

Use UseOf(const Parameters& parameters) {
  return parameters.gradients.size() > 0 ? Use::kTraining : Use::kFrozen;
}

}  // namespace

struct Network::Parts {
  struct Pass {
    Features features;
    Outputs outputs;
  };

  Pass Forward(const DeviceBatch& batch, const BatchStatistics* record) {
    const Features features = tower.Forward(batch, record);
    heads.Prepare();
    return {features, heads.Forward(features, record)};
  }

  void Score(const DeviceBatch& batch, const Outputs& outputs, double* metrics,
             const OutputGradients& gradients) const {
    if (teacher == nullptr) return loss.Add(batch, outputs, nullptr, metrics, gradients);
    const Outputs taught = teacher->Forward(batch);
    loss.Add(batch, outputs, &taught, metrics, gradients);
  }

  Device& device;
  const Parameters& parameters;
  FrozenNetwork* teacher;
  Tower tower;
  Heads heads;
  Loss loss;
  BatchStatistics statistics;
  Buffer<float> decays;
};

Network::Network(Device& device, const Architecture& net, const Parameters& parameters,
                 const LossOptions& loss, int capacity, FrozenNetwork* teacher, bool fuse)
    : parts_(new Parts{device,
                       parameters,
                       teacher,
                       {device, net, parameters, capacity, UseOf(parameters), fuse},
                       {device, net, parameters, capacity, UseOf(parameters)},
                       {device, loss, capacity},
                       {device, parameters},
                       {device, DecaysOfBlocks(parameters.layout)}}) {}

Network::~Network() = default;

void Network::BeginStep(int64_t step) { parts_->statistics.SetShare(NewestBatchShare(step)); }

void Network::Step(const DeviceBatch& batch, double* metrics) {
  const Parts::Pass pass = parts_->Forward(batch, &parts_->statistics);
  parts_->Score(batch, pass.outputs, metrics, parts_->heads.Gradients(batch.size()));
  parts_->heads.Backward(pass.features, parts_->tower.FeatureGradients(batch.size()));
  parts_->tower.Backward(batch);
}

void Network::Pool(const DeviceBatch& batch, Exchange& exchange) {
  parts_->statistics.Pool(exchange, int64_t{batch.size()} * games::kSquares);
}

void Network::Commit(const UpdateOutcome* outcome) { parts_->statistics.Apply(outcome); }

void Network::Evaluate(const DeviceBatch& batch, double* metrics) {
  parts_->Score(batch, parts_->Forward(batch, nullptr).outputs, metrics, {});
}

void Network::AddKernelSquares(float factor, double* total) {
  const Parameters& parameters = parts_->parameters;
  const Matrix blocks =
      Matrix::Of(parameters.weights.data(), parameters.layout.blocks(), Layout::kBlock);
  Map(parts_->device, {blocks.rows, blocks.cols},
      KernelSquaresOp{blocks, parts_->decays.data(), factor}, total);
}

void Network::Refresh(const DeviceBatch& batch, int64_t earlier_batches) {
  parts_->Forward(batch, &parts_->statistics);
  parts_->statistics.SetShare(1.0F / (earlier_batches + 1));
  parts_->statistics.Apply(nullptr);
}

}  // namespace hone::policy
