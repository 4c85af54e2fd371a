#include "nnue/engine_eval.h"

#include <immintrin.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace hone::nnue {
namespace {

constexpr int kRowsAtOnce = 4;

size_t WholeTiles(size_t count) { return (count + kEngineTile - 1) & ~(kEngineTile - 1); }

// An engine's 32-bit registers keep the low bits of a result.
int32_t Wrap(int64_t value) { return static_cast<int32_t>(value); }

// Each fills whole tiles, and there are rows to spare.
template <class Weight>
std::vector<Weight> LoadRows(const EngineNet& net, const Architecture::Dense& dense) {
  const std::vector<Weight> packed = LoadTensor<Weight>(net, dense.name + ".weight");
  const size_t rows = net.architecture.output_buckets * dense.outputs;
  const size_t stride = WholeTiles(dense.inputs);
  std::vector<Weight> weights((rows + kRowsAtOnce) * stride);
  for (size_t row = 0; row < rows; ++row)
    std::copy_n(&packed[row * dense.inputs], dense.inputs, &weights[row * stride]);
  return weights;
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
  for (size_t start = 0; start < count; start += kEngineTile) {
    for (size_t i = 0; i < kEngineTile; ++i) {
      outputs[start + i] = combine(Clip(left[start + i], one), Clip(right[start + i], one));
    }
  }
}

}  // namespace

struct EngineEvaluator::Scratch {
  explicit Scratch(const EngineEvaluator& evaluator) {
    size_t longest = 2 * evaluator.net_.width;
    for (const Layer& layer : evaluator.layers_) longest = std::max(longest, layer.stride);
    const size_t size = longest + kEngineTile;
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
  std::vector<uint8_t> narrow[2];
  std::vector<int32_t> wide;
  std::vector<float> floats[2];
};

EngineEvaluator::EngineEvaluator(const EngineNet& net) : net_(net.architecture), accumulator_(net) {
  for (const Architecture::Dense& dense : net_.DenseLayers()) {
    Layer& layer = layers_.emplace_back();
    layer.inputs = dense.inputs;
    layer.outputs = dense.outputs;
    layer.stride = WholeTiles(dense.inputs);
    if (const std::string bias = dense.name + ".bias"; IsFloat(net, bias)) {
      layer.float_biases = LoadTensor<float>(net, bias);
    } else {
      layer.biases = LoadTensor<int32_t>(net, bias);
    }
    const std::string weight = dense.name + ".weight";
    if (IsFloat(net, weight)) {
      layer.float_weights = LoadTensor<float>(net, weight);
      continue;
    }
    if (net_.is_stockfish()) {
      layer.byte_weights = LoadRows<int8_t>(net, dense);
    } else {
      layer.weights = LoadRows<int16_t>(net, dense);
    }
  }
}

// Inlined, this loop loses its vectorisation in some callers.
[[gnu::noinline]] int32_t EngineEvaluator::Layer::Sum(const std::vector<int32_t>& values,
                                                      int bucket, int output) const {
  const int16_t* const row = &weights[(bucket * outputs + output) * stride];
  const size_t count = WholeTiles(stride);
  uint32_t total = 0;
  for (size_t i = 0; i < count; ++i) total += static_cast<uint32_t>(values[i]) * row[i];
  return total;
}

// Narrow values are below 128, so a pair of products fits in 16 bits.
void EngineEvaluator::Layer::SumBytes(const std::vector<uint8_t>& values, int bucket,
                                      int32_t* sums) const {
  const auto load = [](const void* some) {
    return _mm256_loadu_si256(static_cast<const __m256i*>(some));
  };
  for (int first = 0; first < outputs; first += kRowsAtOnce) {
    const int8_t* const rows = &byte_weights[(bucket * outputs + first) * stride];
    __m256i totals[kRowsAtOnce] = {};
    for (int i = 0; i < inputs; i += sizeof(__m256i)) {
#pragma GCC unroll 4
      for (int row = 0; row < kRowsAtOnce; ++row) {
        const __m256i pairs = _mm256_maddubs_epi16(load(&values[i]), load(rows + row * stride + i));
        totals[row] = _mm256_add_epi32(totals[row], _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
      }
    }
    const __m256i halves = _mm256_hadd_epi32(_mm256_hadd_epi32(totals[0], totals[1]),
                                             _mm256_hadd_epi32(totals[2], totals[3]));
    _mm_storeu_si128(
        reinterpret_cast<__m128i*>(sums + first),
        _mm_add_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
  }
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
  accumulator_.Accumulate(position, scratch.accumulators);
  MultiplyHalves(scratch);
  return {scratch.narrow[0].begin(), scratch.narrow[0].begin() + net_.width};
}

int32_t EngineEvaluator::StockfishPositional(int bucket, Scratch& scratch) const {
  const Release& release = net_.release();
  MultiplyHalves(scratch);
  const std::vector<uint8_t>& values = scratch.narrow[0];
  std::vector<uint8_t>& hidden = scratch.narrow[1];
  // Leaves a layer's sums in `sums`.
  int32_t* const sums = scratch.wide.data();
  const auto affine = [&](int index, const std::vector<uint8_t>& inputs) {
    const Layer& layer = layers_[index];
    layer.SumBytes(inputs, bucket, sums);
    for (int i = 0; i < layer.outputs; ++i) {
      const int64_t bias = layer.biases[bucket * layer.outputs + i];
      sums[i] = Wrap(bias + sums[i]);
    }
  };
  const auto activate = [&](int index, int count, bool squares, uint8_t* outputs) {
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
    const auto [bucket, psqt] = accumulator_.Accumulate(positions[i], scratch.accumulators);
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
