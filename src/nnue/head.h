#pragma once

#include <vector>

#include "nnue/architecture.h"
#include "nnue/dense_layers.h"
#include "nnue/position_kernels.h"

namespace hone::nnue {

// Consecutive positions, in device memory.
struct Tile {
  const binpack::TrainingPosition* positions;
  Buckets buckets;
  // Two rows a position. Backward overwrites them with their gradients.
  Matrix accumulators;
  Matrix psqt;
};

// Everything from the accumulators to the loss.
class Head {
 public:
  Head(Device& device, const Architecture& net, const Parameters& parameters, const Loss& loss,
       Sharding sharding);

  // Call when the weights have changed.
  void Prepare() const;
  // Adds the tile's losses to *loss_sum.
  void Forward(int shard, const Tile& tile, const BatchSettings& batch, double* loss_sum) const;
  // Follows Forward on the same shard and tile.
  void Backward(int shard, const Tile& tile) const;
  void CollectGradients() const;

 private:
  // What comes before hidden layer `layer`, or before the output layer for hidden_.size().
  Activated InputOf(size_t layer, int shard, const Tile& tile) const;
  bool SquaresInputOf(size_t layer) const {
    return net_.is_stockfish() && (layer == 1 || (layer == 2 && net_.joins_layers()));
  }
  // These carry InputOf(layer) to the layers that read it, and their gradients back.
  void Activate(size_t layer, int shard, const Tile& tile) const;
  void ActivateBackward(size_t layer, int shard, const Tile& tile) const;
  SquareAndClipOp Squaring(size_t layer, int shard, const Tile& tile) const;
  // What the output layer reads.
  Activated LastInputs(int shard, const Tile& tile) const;
  Matrix Bypass(int shard, int64_t positions) const;

  Device& device_;
  Architecture net_;
  Loss loss_;
  Grid activation_grid_;
  Grid positional_grid_;
  std::vector<HiddenLayer> hidden_;
  OutputLayer output_;
  // For each shard, if layers are joined: the activations of both, side by side.
  std::vector<MatrixBuffer> joined_;
  // One row a shard.
  MatrixBuffer sums_;
  MatrixBuffer output_gradients_;
};

}  // namespace hone::nnue
