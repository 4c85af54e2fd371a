#include "nnue/engine_eval.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/huge_pages.h"

namespace hone::nnue {
namespace {

// Loops run over whole tiles, so that they vectorise with no remainder. Every buffer has a tile to
// spare, and what is computed there meets only zero weights.
constexpr size_t kTile = 128;

size_t WholeTiles(size_t count) { return (count + kTile - 1) & ~(kTile - 1); }

// One register of an accumulator. Unsigned, so that its sums may wrap around.
constexpr size_t kLanes = 16;
using Lanes [[gnu::vector_size(kLanes * sizeof(uint16_t))]] = uint16_t;

Lanes LoadLanes(const int16_t* values) {
  Lanes lanes;
  std::memcpy(&lanes, values, sizeof lanes);
  return lanes;
}

Lanes LoadLanes(const int8_t* values) {
  using Bytes [[gnu::vector_size(kLanes)]] = int8_t;
  Bytes bytes;
  std::memcpy(&bytes, values, sizeof bytes);
  return __builtin_convertvector(bytes, Lanes);
}

// accumulator = initial + the view's rows. A tile stays in registers while all are added to it.
template <class AnyView, class Weight>
void AddRows(const AnyView& view, const Weight* bank, size_t width, const int16_t* initial,
             int16_t* accumulator) {
  constexpr size_t kRegisters = kTile / kLanes;
  for (size_t start = 0; start < width; start += kTile) {
    Lanes sums[kRegisters];
#pragma GCC unroll 8
    for (size_t i = 0; i < kRegisters; ++i) sums[i] = LoadLanes(initial + start + i * kLanes);
    for (uint32_t slot = 0; slot < view.count; ++slot) {
      const Weight* const row = bank + view.rows[slot] * width + start;
#pragma GCC unroll 8
      for (size_t i = 0; i < kRegisters; ++i) sums[i] += LoadLanes(row + i * kLanes);
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < kRegisters; ++i) {
      const Lanes sum = sums[i];
      std::memcpy(accumulator + start + i * kLanes, &sum, sizeof sum);
    }
  }
}

template <class AnyView>
int64_t SumColumn(const AnyView& view, const int32_t* column, size_t width) {
  int64_t sum = 0;
  for (uint32_t slot = 0; slot < view.count; ++slot) sum += column[view.rows[slot] * width];
  return sum;
}

// An engine's 32-bit registers keep the low bits of a result.
int32_t Wrap(int64_t value) { return static_cast<int32_t>(value); }

// The numbers of the file, in the order of the model's tensor.
template <class Value>
std::vector<Value> Load(const EngineNet& net, const std::string& tensor) {
  const size_t size = net.architecture.MakeLayout()[tensor].size + kTile;
  std::vector<Value> values;
  ReserveHugePages(values, size);
  values.resize(size);
  for (const FileArray& array : net.layout.arrays) {
    if (array.tensor != tensor) continue;
    ForEachStored(array, net.bytes, [to = values.data()](int64_t element, auto stored) {
      to[element] = stored;  // NOLINT(bugprone-signed-char-misuse): int8 is a number here.
    });
  }
  return values;
}

bool IsFloat(const EngineNet& net, const std::string& tensor) {
  const auto array = std::ranges::find(net.layout.arrays, tensor, &FileArray::tensor);
  return array->type == ElementType::kFloat32;
}

int16_t Clip(int16_t value, int16_t one) { return std::min(std::max(value, int16_t{0}), one); }

// outputs[i] = combine(clipped left[i], clipped right[i])
template <class Value, class Combine>
[[gnu::noinline]] void Activate(const int16_t* left, const int16_t* right, size_t count,
                                int16_t one, Value* __restrict outputs, const Combine& combine) {
  for (size_t start = 0; start < count; start += kTile) {
    for (size_t i = 0; i < kTile; ++i) {
      outputs[start + i] = combine(Clip(left[start + i], one), Clip(right[start + i], one));
    }
  }
}

}  // namespace

struct EngineEvaluator::Scratch {
  explicit Scratch(const EngineEvaluator& evaluator) {
    size_t longest = 2 * evaluator.net_.width;
    for (const Layer& layer : evaluator.layers_) longest = std::max(longest, layer.stride);
    const size_t size = longest + kTile;
    for (int i = 0; i < 2; ++i) {
      accumulators[i].resize(size);
      narrow[i].resize(size);
      floats[i].resize(size);
    }
    wide.resize(size);
  }

  // For the mover and for the opponent.
  std::vector<int16_t> accumulators[2];
  // Inputs of dense layers; where there are two, layers take turns.
  std::vector<int16_t> narrow[2];
  std::vector<int32_t> wide;
  std::vector<float> floats[2];
};

EngineEvaluator::EngineEvaluator(const EngineNet& net)
    : net_(net.architecture),
      map_(net_.MakeFeatureMap()),
      feature_weights_(Load<int16_t>(net, "features.weight")),
      feature_biases_(Load<int16_t>(net, "features.bias")) {
  if (net_.is_stockfish()) psqt_ = Load<int32_t>(net, "psqt.weight");
  if (net_.relation_count() > 0) {
    relation_map_.emplace(net_.release().relations);
    relation_weights_ = Load<int8_t>(net, "relations.weight");
    relation_psqt_ = Load<int32_t>(net, "relation_psqt.weight");
  }
  for (const Architecture::Dense& dense : net_.DenseLayers()) {
    Layer& layer = layers_.emplace_back();
    layer.inputs = dense.inputs;
    layer.outputs = dense.outputs;
    layer.stride = WholeTiles(dense.inputs);
    if (const std::string bias = dense.name + ".bias"; IsFloat(net, bias)) {
      layer.float_biases = Load<float>(net, bias);
    } else {
      layer.biases = Load<int32_t>(net, bias);
    }
    const std::string weight = dense.name + ".weight";
    if (IsFloat(net, weight)) {
      layer.float_weights = Load<float>(net, weight);
      continue;
    }
    const std::vector<int16_t> packed = Load<int16_t>(net, weight);
    const size_t rows = net_.output_buckets * dense.outputs;
    layer.weights.resize(rows * layer.stride);
    for (size_t row = 0; row < rows; ++row) {
      std::copy_n(&packed[row * dense.inputs], dense.inputs, &layer.weights[row * layer.stride]);
    }
  }
}

// Inlined, this loop loses its vectorisation in some callers.
template <class Value>
[[gnu::noinline]] int32_t EngineEvaluator::Layer::Sum(const std::vector<Value>& values, int bucket,
                                                      int output) const {
  const int16_t* const row = &weights[(bucket * outputs + output) * stride];
  const size_t count = WholeTiles(stride);
  // Narrow values are below 128, so even the widest layer stays within a signed sum.
  using Total = std::conditional_t<sizeof(Value) == 2, int32_t, uint32_t>;
  Total total = 0;
  for (size_t i = 0; i < count; ++i) total += static_cast<Total>(values[i]) * row[i];
  return total;
}

int64_t EngineEvaluator::Accumulate(const binpack::TrainingPosition& position, int side,
                                    const View& view, int bucket, Scratch& scratch) const {
  int16_t* const accumulator = scratch.accumulators[side].data();
  const size_t width = net_.width;
  const size_t buckets = net_.output_buckets;
  const size_t first_row = size_t{view.bank} * kBankRows;
  AddRows(view, &feature_weights_[first_row * width], width, feature_biases_.data(), accumulator);
  if (psqt_.empty()) return 0;
  const int64_t psqt = SumColumn(view, &psqt_[first_row * buckets + bucket], buckets);
  if (!relation_map_) return psqt;
  RelationView relations;
  relation_map_->Expand(position, side, relations);
  AddRows(relations, relation_weights_.data(), width, accumulator, accumulator);
  return psqt + SumColumn(relations, &relation_psqt_[bucket], buckets);
}

void EngineEvaluator::MultiplyHalves(Scratch& scratch) const {
  const Release& release = net_.release();
  const int half = net_.width / 2;
  for (int side = 0; side < 2; ++side) {
    const int16_t* const sums = scratch.accumulators[side].data();
    Activate(sums, sums + half, half, release.accumulator_top, &scratch.narrow[0][side * half],
             [shift = release.product_shift & 15](int16_t a, int16_t b) {
               return static_cast<uint16_t>(a * b) >> shift;
             });
  }
}

std::vector<int16_t> EngineEvaluator::StockfishInputs(
    const binpack::TrainingPosition& position) const {
  Scratch scratch(*this);
  View views[2];
  map_.Expand(position, views);
  for (int side = 0; side < 2; ++side) Accumulate(position, side, views[side], 0, scratch);
  MultiplyHalves(scratch);
  return {scratch.narrow[0].begin(), scratch.narrow[0].begin() + net_.width};
}

int32_t EngineEvaluator::StockfishPositional(int bucket, Scratch& scratch) const {
  const Release& release = net_.release();
  MultiplyHalves(scratch);
  const std::vector<int16_t>& values = scratch.narrow[0];
  std::vector<int16_t>& hidden = scratch.narrow[1];
  // Leaves a layer's sums in `sums`.
  int32_t* const sums = scratch.wide.data();
  const auto affine = [&](int index, const std::vector<int16_t>& inputs) {
    const Layer& layer = layers_[index];
    for (int i = 0; i < layer.outputs; ++i) {
      const int64_t bias = layer.biases[bucket * layer.outputs + i];
      sums[i] = Wrap(bias + layer.Sum(inputs, bucket, i));
    }
  };
  const auto activate = [&](int index, int count, bool squares, int16_t* outputs) {
    const auto clip = [](int64_t value) { return std::clamp<int64_t>(value, 0, kLargestByte); };
    const int shift = std::countr_zero(static_cast<unsigned>(release.WeightScale(index)));
    for (int i = 0; i < count; ++i) {
      if (squares) outputs[i] = clip(int64_t{sums[i]} * sums[i] >> (2 * shift + kSquareShift));
      outputs[squares ? count + i : i] = clip(sums[i] >> shift);
    }
  };

  const bool joins = release.joins_layers;
  const int last = layers_[0].outputs - 1;
  const int64_t units = net_.eval_scale * kStockfishOutputUnits;
  affine(0, values);
  const int64_t bypass = joins ? int64_t{sums[last - 1]} - sums[last]
                               : Wrap(sums[last] * units) / release.sum_scales[0];
  activate(0, layers_[1].inputs / 2, true, hidden.data());
  affine(1, hidden);
  activate(1, layers_[1].outputs, joins, &hidden[joins ? layers_[1].inputs : 0]);
  affine(2, hidden);
  return Wrap(Wrap(sums[0] + bypass) * units / release.sum_scales[2]);
}

EngineScore EngineEvaluator::StockfishScore(int32_t psqt, int32_t positional) const {
  const int32_t score = net_.release().divides_terms
                            ? psqt / kStockfishOutputUnits + positional / kStockfishOutputUnits
                            : Wrap(int64_t{psqt} + positional) / kStockfishOutputUnits;
  return {score, psqt, positional};
}

int32_t EngineEvaluator::BulletHead(int bucket, Scratch& scratch) const {
  const int count = layers_[0].inputs / 2;
  for (int side = 0; side < 2; ++side) {
    const int16_t* const sums = scratch.accumulators[side].data();
    int32_t* const values = &scratch.wide[side * count];
    if (net_.activation == Activation::kCrelu) {
      Activate(sums, sums, count, net_.qa, values, [](int16_t a, int16_t) { return a; });
    } else {
      const int16_t* const partners =
          net_.activation == Activation::kPairwise ? sums + count : sums;
      Activate(sums, partners, count, net_.qa, values, [](int16_t a, int16_t b) { return a * b; });
    }
  }
  if (!net_.hidden.empty()) return BulletHiddenLayers(bucket, scratch);
  int64_t sum = layers_[0].Sum(scratch.wide, bucket, 0);
  if (net_.activation != Activation::kCrelu) sum /= net_.qa;
  return Wrap((sum + layers_[0].biases[bucket]) * net_.eval_scale) / (net_.qa * net_.qb);
}

int32_t EngineEvaluator::BulletHiddenLayers(int bucket, Scratch& scratch) const {
  auto& [values, sums] = scratch.floats;
  const Layer& first = layers_[0];
  const float one = (net_.activation == Activation::kCrelu ? 1.0F : net_.qa) * net_.qa * net_.qb;
  for (int i = 0; i < first.outputs; ++i) {
    sums[i] =
        first.Sum(scratch.wide, bucket, i) / one + first.float_biases[bucket * first.outputs + i];
  }
  for (const Layer& layer : std::span(layers_).subspan(1)) {
    for (int i = 0; i < layer.inputs; ++i) {
      const float clipped = std::clamp(sums[i], 0.0F, 1.0F);
      values[i] = net_.hidden_activation == Activation::kScrelu ? clipped * clipped : clipped;
    }
    for (int output = 0; output < layer.outputs; ++output) {
      const size_t row = bucket * layer.outputs + output;
      const float* const weights = &layer.float_weights[row * layer.inputs];
      float sum = layer.float_biases[row];
      for (int i = 0; i < layer.inputs; ++i) sum = std::fma(weights[i], values[i], sum);
      sums[output] = sum;
    }
  }
  // Saturates, since a float beyond the integers has no defined conversion.
  return std::fmin(std::fmax(double{sums[0] * net_.eval_scale}, INT32_MIN), INT32_MAX);
}

void EngineEvaluator::Evaluate(std::span<const binpack::TrainingPosition> positions,
                               std::span<EngineScore> scores) const {
  Scratch scratch(*this);
  for (size_t i = 0; i < positions.size(); ++i) {
    View views[2];
    map_.Expand(positions[i], views);
    const int bucket = map_.output_bucket[views[0].count];
    const int64_t psqt = Accumulate(positions[i], 0, views[0], bucket, scratch) -
                         Accumulate(positions[i], 1, views[1], bucket, scratch);
    scores[i] = net_.is_stockfish()
                    ? StockfishScore(Wrap(psqt) / 2, StockfishPositional(bucket, scratch))
                    : EngineScore{BulletHead(bucket, scratch)};
  }
}

EngineScore EngineEvaluator::Evaluate(const chess::Position& position) const {
  const binpack::TrainingPosition compact = binpack::MakeTrainingPosition(position);
  EngineScore score;
  Evaluate({&compact, 1}, {&score, 1});
  return score;
}

}  // namespace hone::nnue
