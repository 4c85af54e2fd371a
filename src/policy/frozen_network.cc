#include "policy/frozen_network.h"

#include <cmath>

#include "compute/matrix_ops.h"
#include "nnet/transfer.h"
#include "policy/heads.h"

namespace hone::policy {
namespace {

using Life = SquareBuffer::Life;
using Shortcut = Stage::Shortcut;

// A shortcut comes between a convolution and its norm.
bool Folds(const Stage& stage) { return stage.shortcut == Shortcut::kNone; }

Parameters UploadFolded(Device& device, const Architecture& net, Model model) {
  model.CheckFits(net.layout());
  for (const Stage& stage : net.Stages()) {
    if (Folds(stage)) FoldNorm(stage.convolution, stage.norm, model);
  }
  return UploadWeights(device, model, net.layout());
}

std::vector<float> Download(Device& device, const float* values, size_t count) {
  std::vector<float> copy(count);
  device.Download(copy.data(), values, count * sizeof(float));
  return copy;
}

}  // namespace

void FoldNorm(const std::string& convolution, const std::string& norm, Model& model) {
  const std::span<float> kernel = model[convolution + kKernel];
  const std::span<float> beta = model[norm + kBeta];
  const std::span<float> gamma = model[norm + kGamma];
  const std::span<float> mean = model[norm + kMovingMean];
  const std::span<float> variance = model[norm + kMovingVariance];
  const size_t fan_in = kernel.size() / beta.size();
  for (size_t output = 0; output < beta.size(); ++output) {
    const float scale = gamma[output] / std::sqrt(variance[output] + kNormEpsilon);
    for (float& weight : kernel.subspan(output * fan_in, fan_in)) weight *= scale;
    beta[output] -= mean[output] * scale;
  }
}

struct FrozenNetwork::Parts {
  Parts(Device& owner, const Architecture& net, const Model& model, int capacity)
      : device(owner),
        stages(net.Stages()),
        parameters(UploadFolded(device, net, model)),
        partition(device, capacity),
        kernels(device, net, parameters, Use::kFrozen),
        biases(device, stages.size(), Padded(net.channels), device.operand_type()),
        planes(device, partition, Padded(games::kInputPlanes), Life::kScratch),
        stream(device, partition, biases.cols, Life::kScratch),
        trunk(device, partition, biases.cols, Life::kBatch),
        branch(device, partition, biases.cols, Life::kBatch),
        heads(device, net, parameters, capacity, Use::kFrozen) {
    std::vector<Filter> filters = kernels.Filters();
    for (size_t stage = 0; stage < stages.size(); ++stage) {
      if (Folds(stages[stage])) {
        filters[stage].bias = biases.Rows(stage, 1);
        AddShared(device, parameters.Weights(stages[stage].norm + kBeta), {}, filters[stage].bias);
      } else {
        block_norms.emplace_back(device, parameters, stages[stage].norm, biases.cols, 0);
        block_norms.back().Fit(nullptr);
      }
    }
    kernels.Renew();
    convolutions = NewConvolutions(device, partition, std::move(filters));
    convolutions->Prepare();
    heads.Prepare();
  }

  // Nothing here depends on the rest of the batch, so a part goes through all stages at once.
  void RunTower(const DeviceBatch& batch, const Part& part) const {
    ExpandPlanes(device, batch.planes() + part.first, planes.Of(part));
    convolutions->Forward(0, part, planes.Of(part), stream.Of(part), Write::kAssign);
    Matrix input = stream.Of(part);
    for (size_t block = 0; block < block_norms.size(); ++block) {
      convolutions->Forward(2 * block + 1, part, input, branch.Of(part), Write::kAssign);
      convolutions->Forward(2 * block + 2, part, branch.Of(part), stream.Of(part), Write::kAdd);
      input = trunk.Of(part);
      block_norms[block].Activate(stream.Of(part), input);
    }
  }

  Device& device;
  std::vector<Stage> stages;
  Parameters parameters;
  Partition partition;
  StageKernels kernels;
  MatrixBuffer biases;
  std::vector<Norm> block_norms;
  std::unique_ptr<Convolutions> convolutions;
  SquareBuffer planes;
  // The sum that all blocks add to, its activation, and the activation within a block.
  SquareBuffer stream;
  SquareBuffer trunk;
  SquareBuffer branch;
  Heads heads;
};

FrozenNetwork::FrozenNetwork(Device& device, const Model& model, int capacity)
    : parts_(std::make_unique<Parts>(device, Architecture::FromHeader(model.header, model.source),
                                     model, capacity)) {}

FrozenNetwork::~FrozenNetwork() = default;

Outputs FrozenNetwork::Forward(const DeviceBatch& batch) {
  const Parts& net = *parts_;
  net.partition.ForEach(batch.size(), [&](const Part& part) {
    net.RunTower(batch, part);
    net.convolutions->Forward(net.stages.size() - 1, part, net.trunk.Of(part), net.branch.Of(part),
                              Write::kAssign);
  });
  return net.heads.Forward({net.trunk.Whole(batch.size()), net.branch.Whole(batch.size())},
                           nullptr);
}

Matrix FrozenNetwork::Encode(const DeviceBatch& batch) {
  const Parts& net = *parts_;
  net.partition.ForEach(batch.size(), [&](const Part& part) { net.RunTower(batch, part); });
  const int channels = net.stages.back().inputs;
  return net.trunk.Whole(batch.size()).Cols(0, channels);
}

std::vector<Prediction> FrozenNetwork::Predict(const DeviceBatch& batch) {
  Device& device = parts_->device;
  const Outputs outputs = Forward(batch);
  const size_t count = batch.size();
  const auto products = Download(device, outputs.products.FloatRow(0), count * kLogitColumns);
  const auto bias = Download(device, outputs.bias, kLogitColumns);
  const auto values = Download(device, outputs.values.FloatRow(0), count);
  const auto search_values = Download(device, outputs.values.FloatRow(1), count);
  std::vector<Prediction> predictions;
  for (size_t position = 0; position < count; ++position) {
    std::vector<float> logits(games::kPolicySize);
    for (int move = 0; move < games::kPolicySize; ++move) {
      const int col = ColumnOfMove(move);
      logits[move] = products[position * kLogitColumns + col] + bias[col];
    }
    predictions.push_back({std::move(logits), values[position], search_values[position]});
  }
  return predictions;
}

}  // namespace hone::policy
