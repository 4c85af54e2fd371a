#pragma once

// Dense layers with a set of weights for each output bucket. They work on tiles of positions, in
// several shards at once; each shard has its own buffers and its own gradients.

#include <string>
#include <vector>

#include "nnue/dense_kernels.h"
#include "optim/parameters.h"

namespace hone::nnue {

struct Sharding {
  int shards;
  int tile_positions;
};

class ShardedGradient {
 public:
  ShardedGradient(Device& device, const Matrix& total, int shards);

  Matrix operator[](int shard) const;
  // Moves what the shards have gathered into the total.
  void Collect(Device& device) const;

 private:
  Matrix total_;
  MatrixBuffer parts_;
};

// A tile is multiplied by the weights of all the buckets in it, and each position then keeps its
// own result: a GPU does that in one product, and on a CPU a sorted tile holds one bucket or two.
class HiddenLayer {
 public:
  HiddenLayer(Device& device, const Parameters& parameters, const std::string& name, int buckets,
              ElementType input_type, LayerGrids grids, Sharding sharding);

  // The inputs, for the caller to fill; after Backward, their gradients.
  Matrix Inputs(int shard, int64_t positions) const;
  // The outputs, which the caller overwrites with their gradients before Backward.
  Matrix Outputs(int shard, int64_t positions) const;

  // Call when the weights have changed.
  void Prepare() const;
  void Forward(int shard, const Buckets& buckets) const;
  void Backward(int shard, const Buckets& buckets) const;
  void CollectGradients() const;

 private:
  struct Shard {
    MatrixBuffer inputs;
    MatrixBuffer products;
    MatrixBuffer outputs;
    MatrixBuffer spread_gradients;
  };

  Matrix WeightsOf(const Buckets& buckets) const;
  Matrix Narrowed(const Matrix& buffer, const Buckets& buckets) const;

  Device& device_;
  const Parameters& parameters_;
  std::string name_;
  int outputs_;
  LayerGrids grids_;
  // With the shared parts added; the weights in the type of the inputs.
  MatrixBuffer weights_;
  MatrixBuffer bias_;
  MatrixBuffer ones_;
  ShardedGradient weight_gradients_;
  ShardedGradient bias_gradients_;
  std::vector<Shard> shards_;
};

// The last layer, fused with the activation before it. The loss adds the bias.
class OutputLayer {
 public:
  // `sides` is 2 when the inputs are the accumulators, and otherwise 1.
  OutputLayer(Device& device, const Parameters& parameters, const std::string& name, int sides,
              LayerGrids grids, Sharding sharding);

  int sides() const { return sides_; }
  const float* bias() const { return bias_.FloatRow(0); }

  // Call when the weights have changed.
  void Prepare() const;
  // Gives one sum for each row of the inputs.
  void Forward(const Buckets& buckets, const Activated& inputs, float* sums) const;
  void Backward(int shard, const Buckets& buckets, const Activated& inputs,
                const float* output_gradients) const;
  void CollectGradients() const;

 private:
  OutputTermsOp Terms(const Buckets& buckets, const Activated& inputs) const;

  Device& device_;
  int sides_;
  LayerGrids grids_;
  Matrix raw_weights_;
  Matrix raw_bias_;
  // Empty without grids.
  MatrixBuffer rounded_weights_;
  MatrixBuffer rounded_bias_;
  Matrix weights_;
  Matrix bias_;
  ShardedGradient weight_gradients_;
  ShardedGradient bias_gradients_;
};

}  // namespace hone::nnue
