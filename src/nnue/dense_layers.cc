#include "nnue/dense_layers.h"

#include <algorithm>

#include "base/round_up.h"
#include "compute/map.h"
#include "compute/matrix_ops.h"
#include "optim/weight_copy.h"

namespace hone::nnue {

ShardedGradient::ShardedGradient(Device& device, const Matrix& total, int shards) : total_(total) {
  if (shards > 1) parts_ = MatrixBuffer(device, shards * total.rows, total.cols);
}

Matrix ShardedGradient::operator[](int shard) const {
  return parts_ ? parts_.Rows(shard * total_.rows, total_.rows) : total_;
}

void ShardedGradient::Collect(Device& device) const {
  if (!parts_) return;
  SumShared(device, parts_, total_);
  parts_.Zero();
}

HiddenLayer::HiddenLayer(Device& device, const Parameters& parameters, const std::string& name,
                         int buckets, ElementType input_type, LayerGrids grids, Sharding sharding)
    : device_(device),
      parameters_(parameters),
      name_(name),
      outputs_(parameters.Weights(name + ".bias").cols / buckets),
      grids_(grids),
      weights_(device, buckets * outputs_, parameters.Weights(name + ".weight").cols, input_type),
      bias_(device, buckets, outputs_),
      ones_(device, 1, sharding.tile_positions, input_type),
      weight_gradients_(device, parameters.Gradients(name + ".weight"), sharding.shards),
      bias_gradients_(device, parameters.Gradients(name + ".bias"), sharding.shards) {
  Fill(device, ones_, 1);
  const int rows = sharding.tile_positions;
  // Rows start on a multiple of 8, so that any leading part of them can be mapped.
  const int padded_outputs = RoundUp(outputs_, 8);
  for (int shard = 0; shard < sharding.shards; ++shard) {
    shards_.push_back({MatrixBuffer(device, rows, weights_.cols, input_type),
                       MatrixBuffer(device, rows, buckets * outputs_),
                       MatrixBuffer(device, rows, padded_outputs),
                       MatrixBuffer(device, rows, buckets * outputs_, input_type)});
  }
}

Matrix HiddenLayer::Inputs(int shard, int64_t positions) const {
  return shards_[shard].inputs.Rows(0, positions);
}

Matrix HiddenLayer::Outputs(int shard, int64_t positions) const {
  return shards_[shard].outputs.Rows(0, positions).Cols(0, outputs_);
}

Matrix HiddenLayer::WeightsOf(const Buckets& buckets) const {
  return weights_.Rows(buckets.first * outputs_, buckets.count * outputs_);
}

Matrix HiddenLayer::Narrowed(const Matrix& buffer, const Buckets& buckets) const {
  return buffer.Reshaped(buckets.count * outputs_).Rows(0, buckets.positions);
}

void HiddenLayer::Prepare() const {
  MakeCopy(device_, {parameters_.Weights(name_ + ".weight"), weights_,
                     parameters_.Weights(name_ + ".shared_weight"), grids_.weights});
  MakeCopy(device_, {parameters_.Weights(name_ + ".bias").Reshaped(outputs_), bias_,
                     parameters_.Weights(name_ + ".shared_bias"), grids_.bias});
}

void HiddenLayer::Forward(int shard, const Buckets& buckets) const {
  const Matrix products = Narrowed(shards_[shard].products, buckets);
  device_.Multiply(Inputs(shard, buckets.positions), Transposed(WeightsOf(buckets)), products,
                   Write::kAssign);
  Map(device_, {buckets.positions, outputs_},
      SelectBucketOp{buckets, products, bias_, Outputs(shard, buckets.positions)});
}

void HiddenLayer::Backward(int shard, const Buckets& buckets) const {
  const Matrix inputs = Inputs(shard, buckets.positions);
  const Matrix spread = Narrowed(shards_[shard].spread_gradients, buckets);
  Map(device_, {buckets.positions * buckets.count, outputs_},
      SpreadBucketOp{buckets, Outputs(shard, buckets.positions), spread.Reshaped(outputs_)});
  const int first = buckets.first * outputs_;
  device_.Multiply(ones_.Cols(0, buckets.positions), spread,
                   bias_gradients_[shard].Cols(first, spread.cols), Write::kAdd);
  device_.Multiply(Transposed(spread), inputs, weight_gradients_[shard].Rows(first, spread.cols),
                   Write::kAdd);
  device_.Multiply(spread, WeightsOf(buckets), inputs, Write::kAssign);
}

void HiddenLayer::CollectGradients() const {
  weight_gradients_.Collect(device_);
  bias_gradients_.Collect(device_);
  if (const Matrix shared = parameters_.Gradients(name_ + ".shared_weight")) {
    SumShared(device_, parameters_.Gradients(name_ + ".weight"), shared);
    SumShared(device_, parameters_.Gradients(name_ + ".bias").Reshaped(outputs_),
              parameters_.Gradients(name_ + ".shared_bias"));
  }
}

OutputLayer::OutputLayer(Device& device, const Parameters& parameters, const std::string& name,
                         int sides, LayerGrids grids, Sharding sharding)
    : device_(device),
      sides_(sides),
      grids_(grids),
      raw_weights_(parameters.Weights(name + ".weight")),
      raw_bias_(parameters.Weights(name + ".bias")),
      weights_(raw_weights_),
      bias_(raw_bias_),
      weight_gradients_(device, parameters.Gradients(name + ".weight"), sharding.shards),
      bias_gradients_(device, parameters.Gradients(name + ".bias"), sharding.shards) {
  if (!grids.weights) return;
  rounded_weights_ = MatrixBuffer(device, weights_.rows, weights_.cols);
  rounded_bias_ = MatrixBuffer(device, bias_.rows, bias_.cols);
  weights_ = rounded_weights_.Rows(0, weights_.rows);
  bias_ = rounded_bias_.Rows(0, bias_.rows);
}

void OutputLayer::Prepare() const {
  if (!rounded_weights_) return;
  MakeCopy(device_, {raw_weights_, rounded_weights_, {}, grids_.weights});
  MakeCopy(device_, {raw_bias_, rounded_bias_, {}, grids_.bias});
}

OutputTermsOp OutputLayer::Terms(const Buckets& buckets, const Activated& inputs) const {
  return {buckets, inputs, sides_ - 1, weights_.Reshaped(inputs.cols())};
}

void OutputLayer::Forward(const Buckets& buckets, const Activated& inputs, float* sums) const {
  SumRows(device_, {buckets.positions * sides_, inputs.cols()}, Terms(buckets, inputs), sums);
}

void OutputLayer::Backward(int shard, const Buckets& buckets, const Activated& inputs,
                           const float* output_gradients) const {
  // A GPU ends each group with atomic adds, but with few columns needs many groups to be busy. A
  // CPU streams through only a few rows well.
  const int group_size = device_.is_gpu() ? std::clamp(inputs.cols() / 4, 8, 32) : 4;
  const int64_t groups = DivideUp(buckets.positions, group_size);
  Map(device_, {groups * sides_, inputs.cols()},
      OutputBackwardOp{Terms(buckets, inputs), group_size, output_gradients,
                       weight_gradients_[shard].Reshaped(inputs.cols()),
                       bias_gradients_[shard].FloatRow(0)});
}

void OutputLayer::CollectGradients() const {
  weight_gradients_.Collect(device_);
  bias_gradients_.Collect(device_);
}

}  // namespace hone::nnue
