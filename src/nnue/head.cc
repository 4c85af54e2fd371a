#include "nnue/head.h"

#include <limits>

#include "compute/map.h"

namespace hone::nnue {
namespace {

LayerGrids GridsOf(const Architecture& net, const Loss& loss, size_t layer) {
  if (!loss.quantisation_aware) return {};
  return {Grid(net.release().WeightScale(layer)), Grid(net.release().sum_scales[layer])};
}

Extent ExtentOf(const SquareAndClipOp& op) {
  return {op.in.values.rows, op.in.values.cols, op.outs[1].aligned()};
}

}  // namespace

Head::Head(Device& device, const Architecture& net, const Parameters& parameters, const Loss& loss,
           Sharding sharding)
    : device_(device),
      net_(net),
      loss_(loss),
      output_(device, parameters, net.DenseLayers().back().name, net.hidden.empty() ? 2 : 1,
              GridsOf(net, loss, net.hidden.size()), sharding),
      sums_(device, sharding.shards, output_.sides() * sharding.tile_positions),
      output_gradients_(device, sharding.shards, sharding.tile_positions) {
  const std::vector<Architecture::Dense> layers = net.DenseLayers();
  for (size_t i = 0; i < net.hidden.size(); ++i) {
    // Only the first layer's inputs are large enough for their type to matter.
    hidden_.emplace_back(device, parameters, layers[i].name, net.output_buckets,
                         i == 0 ? device.operand_type() : ElementType::kFloat,
                         GridsOf(net, loss, i), sharding);
  }
  for (int shard = 0; net.joins_layers() && shard < sharding.shards; ++shard) {
    joined_.emplace_back(device, sharding.tile_positions, layers.back().inputs);
  }
  if (loss.quantisation_aware) {
    activation_grid_ = Grid(net.release().hidden_one);
    positional_grid_ = Grid(net.eval_scale * kStockfishOutputUnits);
  }
}

Activated Head::InputOf(size_t layer, int shard, const Tile& tile) const {
  Activated in = layer == 0 ? Activated{tile.accumulators, net_.activation}
                            : Activated{hidden_[layer - 1].Outputs(shard, tile.buckets.positions),
                                        net_.hidden_activation};
  if (!net_.is_stockfish()) return in;
  const Release& release = net_.release();
  in.scale = layer == 0 ? release.ProductScale() : release.SquareScale();
  in.range.high = layer == 0 ? static_cast<float>(release.accumulator_top) / release.accumulator_one
                             : float{kLargestByte} / release.hidden_one;
  if (layer == 1 && !release.joins_layers) --in.values.cols;
  return in;
}

SquareAndClipOp Head::Squaring(size_t layer, int shard, const Tile& tile) const {
  SquareAndClipOp op = {InputOf(layer, shard, tile), activation_grid_, {}};
  if (layer < hidden_.size()) op.outs[0] = hidden_[layer].Inputs(shard, tile.buckets.positions);
  if (!joined_.empty()) {
    op.outs[1] = joined_[shard].Cols(layer == 1 ? 0 : 2 * net_.hidden[0], 2 * op.in.values.cols);
  }
  return op;
}

Activated Head::LastInputs(int shard, const Tile& tile) const {
  if (joined_.empty()) return InputOf(hidden_.size(), shard, tile);
  constexpr float kFree = std::numeric_limits<float>::infinity();
  return {joined_[shard].Rows(0, tile.buckets.positions), Activation::kCrelu, 1, {-kFree, kFree}};
}

Matrix Head::Bypass(int shard, int64_t positions) const {
  if (!net_.is_stockfish()) return {};
  const int cols = net_.joins_layers() ? 2 : 1;
  return hidden_[0].Outputs(shard, positions).Cols(net_.hidden[0] - cols, cols);
}

// The output layer applies any activation but the squaring by itself.
void Head::Activate(size_t layer, int shard, const Tile& tile) const {
  if (SquaresInputOf(layer)) {
    const SquareAndClipOp op = Squaring(layer, shard, tile);
    Map(device_, ExtentOf(op), op);
  } else if (layer < hidden_.size()) {
    const Activated in = InputOf(layer, shard, tile);
    const Matrix out = hidden_[layer].Inputs(shard, tile.buckets.positions).Reshaped(in.cols());
    Map(device_, {in.values.rows, in.cols()}, ActivateOp{in, activation_grid_, out});
  }
}

void Head::ActivateBackward(size_t layer, int shard, const Tile& tile) const {
  if (SquaresInputOf(layer)) {
    const SquareAndClipOp op = Squaring(layer, shard, tile);
    Map(device_, ExtentOf(op), SquareAndClipBackwardOp{op.in, {op.outs[0], op.outs[1]}});
  } else if (layer < hidden_.size()) {
    const Activated in = InputOf(layer, shard, tile);
    const Matrix out = hidden_[layer].Inputs(shard, tile.buckets.positions).Reshaped(in.cols());
    Map(device_, {in.values.rows, in.cols()}, ActivateBackwardOp{in, out});
  }
}

void Head::Prepare() const {
  for (const HiddenLayer& layer : hidden_) layer.Prepare();
  output_.Prepare();
}

void Head::Forward(int shard, const Tile& tile, const BatchSettings& batch,
                   double* loss_sum) const {
  const int64_t positions = tile.buckets.positions;
  Activate(0, shard, tile);
  for (size_t layer = 0; layer < hidden_.size(); ++layer) {
    hidden_[layer].Forward(shard, tile.buckets);
    Activate(layer + 1, shard, tile);
  }
  output_.Forward(tile.buckets, LastInputs(shard, tile), sums_.FloatRow(shard));
  ForEach(device_, positions,
          LossOp{loss_, batch, tile.positions, tile.buckets.of_position, sums_.FloatRow(shard),
                 output_.sides(), output_.bias(), Bypass(shard, positions), positional_grid_,
                 tile.psqt, output_gradients_.FloatRow(shard)},
          loss_sum);
}

void Head::Backward(int shard, const Tile& tile) const {
  const float* const gradients = output_gradients_.FloatRow(shard);
  const Matrix bypass = Bypass(shard, tile.buckets.positions);
  output_.Backward(shard, tile.buckets, LastInputs(shard, tile), gradients);
  for (size_t layer = hidden_.size(); layer-- > 0;) {
    ActivateBackward(layer + 1, shard, tile);
    if (layer == 0 && bypass) ForEach(device_, bypass.rows, BypassBackwardOp{bypass, gradients});
    hidden_[layer].Backward(shard, tile.buckets);
  }
  ActivateBackward(0, shard, tile);
}

void Head::CollectGradients() const {
  for (const HiddenLayer& layer : hidden_) layer.CollectGradients();
  output_.CollectGradients();
}

}  // namespace hone::nnue
