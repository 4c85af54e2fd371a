#include "nnue/head.h"

#include "compute/map.h"
#include "nnue/position_kernels.h"

namespace hone::nnue {

Head::Head(Device& device, const Architecture& net, const Parameters& parameters, const Loss& loss,
           Sharding sharding)
    : device_(device),
      net_(net),
      loss_(loss),
      output_(device, parameters, net.DenseLayers().back().name, net.hidden.empty() ? 2 : 1,
              sharding),
      sums_(device, sharding.shards, output_.sides() * sharding.tile_positions),
      output_gradients_(device, sharding.shards, sharding.tile_positions) {
  const std::vector<Architecture::Dense> layers = net.DenseLayers();
  for (size_t i = 0; i < net.hidden.size(); ++i) {
    // Only the first layer's inputs are large enough for their type to matter.
    hidden_.emplace_back(device, parameters, layers[i].name, net.output_buckets,
                         i == 0 ? device.operand_type() : ElementType::kFloat, sharding);
  }
}

Activated Head::InputOf(size_t layer, int shard, const Tile& tile) const {
  if (layer == 0) {
    return {tile.accumulators, net_.activation, net_.is_stockfish() ? kStockfishProductScale : 1};
  }
  const Matrix outputs = hidden_[layer - 1].Outputs(shard, tile.buckets.positions);
  return {SquaresInputOf(layer) ? outputs.Cols(0, outputs.cols - 1) : outputs,
          net_.hidden_activation};
}

void Head::Prepare() const {
  for (const HiddenLayer& layer : hidden_) layer.Prepare();
}

void Head::Forward(int shard, const Tile& tile, const float* lambda, double* loss_sum) const {
  const int64_t positions = tile.buckets.positions;
  for (size_t layer = 0; layer < hidden_.size(); ++layer) {
    const Activated in = InputOf(layer, shard, tile);
    const Matrix out = hidden_[layer].Inputs(shard, positions);
    const Extent extent = {in.values.rows, in.cols()};
    if (SquaresInputOf(layer)) {
      Map(device_, extent, SquareAndClipOp{in.values, out});
    } else {
      Map(device_, extent, ActivateOp{in, out.Reshaped(in.cols())});
    }
    hidden_[layer].Forward(shard, tile.buckets);
  }
  output_.Forward(tile.buckets, InputOf(hidden_.size(), shard, tile), sums_.FloatRow(shard));

  const Matrix bypass = net_.is_stockfish()
                            ? hidden_[0].Outputs(shard, positions).Cols(net_.hidden[0] - 1, 1)
                            : Matrix();
  ForEach(
      device_, positions,
      LossOp{loss_, lambda, tile.positions, tile.buckets.of_position, sums_.FloatRow(shard),
             output_.sides(), output_.bias(), bypass, tile.psqt, output_gradients_.FloatRow(shard)},
      loss_sum);
}

void Head::Backward(int shard, const Tile& tile) const {
  output_.Backward(shard, tile.buckets, InputOf(hidden_.size(), shard, tile),
                   output_gradients_.FloatRow(shard));
  for (size_t layer = hidden_.size(); layer-- > 0;) {
    hidden_[layer].Backward(shard, tile.buckets);
    const Activated in = InputOf(layer, shard, tile);
    const Matrix gradients = hidden_[layer].Inputs(shard, tile.buckets.positions);
    const Extent extent = {in.values.rows, in.cols()};
    if (SquaresInputOf(layer)) {
      Map(device_, extent, SquareAndClipBackwardOp{in.values, gradients});
    } else {
      Map(device_, extent, ActivateBackwardOp{in, gradients.Reshaped(in.cols())});
    }
  }
}

void Head::CollectGradients() const {
  for (const HiddenLayer& layer : hidden_) layer.CollectGradients();
  output_.CollectGradients();
}

}  // namespace hone::nnue
