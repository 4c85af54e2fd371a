#include "nnue/engine_accumulator.h"

#include <immintrin.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace hone::nnue {
namespace {

// One register of an accumulator. Unsigned, so that its sums may wrap around.
constexpr size_t kLanes = 16;
using Lanes [[gnu::vector_size(kLanes * sizeof(uint16_t))]] = uint16_t;

Lanes LoadLanes(const int16_t* values) {
  Lanes lanes;
  std::memcpy(&lanes, values, sizeof lanes);
  return lanes;
}

Lanes LoadLanes(const int8_t* values) {
  // g++ would make four instructions of __builtin_convertvector.
  return std::bit_cast<Lanes>(
      _mm256_cvtepi8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(values))));
}

// Adds the first `kRows` of `rows`, each from end to end, while the next ones are being fetched.
template <size_t kRows, class Weight>
void AddSomeRows(const Weight* bank, std::span<const uint16_t> rows, size_t width,
                 int16_t* accumulator) {
  constexpr size_t kWeightsInLine = 64 / sizeof(Weight);
  const Weight* added[kRows];
  const Weight* coming[kRows];
#pragma GCC unroll 4
  for (size_t i = 0; i < kRows; ++i) {
    added[i] = bank + rows[i] * width;
    coming[i] = bank + rows[std::min(kRows + i, rows.size() - 1)] * width;
  }
  for (size_t line = 0; line < width; line += kWeightsInLine) {
#pragma GCC unroll 4
    for (const Weight* const row : coming) __builtin_prefetch(row + line);
#pragma GCC unroll 4
    for (size_t step = 0; step < kWeightsInLine; step += kLanes) {
      Lanes sum = LoadLanes(accumulator + line + step);
#pragma GCC unroll 4
      for (const Weight* const row : added) sum += LoadLanes(row + line + step);
      std::memcpy(accumulator + line + step, &sum, sizeof sum);
    }
  }
}

template <class AnyView, class Weight>
void AddRows(const AnyView& view, const Weight* bank, size_t width, int16_t* accumulator) {
  std::span<const uint16_t> rows(view.rows, view.count);
  for (; rows.size() >= 4; rows = rows.subspan(4)) AddSomeRows<4>(bank, rows, width, accumulator);
  for (; !rows.empty(); rows = rows.subspan(1)) AddSomeRows<1>(bank, rows, width, accumulator);
}

template <class AnyView>
int64_t SumColumn(const AnyView& view, const int32_t* column, size_t width) {
  int64_t sum = 0;
  for (uint32_t slot = 0; slot < view.count; ++slot) sum += column[view.rows[slot] * width];
  return sum;
}

}  // namespace

EngineAccumulator::EngineAccumulator(const EngineNet& net)
    : width_(net.architecture.width),
      buckets_(net.architecture.output_buckets),
      map_(net.architecture.MakeFeatureMap()),
      feature_weights_(LoadTensor<int16_t>(net, "features.weight")),
      feature_biases_(LoadTensor<int16_t>(net, "features.bias")) {
  if (net.architecture.is_stockfish()) psqt_ = LoadTensor<int32_t>(net, "psqt.weight");
  if (net.architecture.relation_count() > 0) {
    relation_map_.emplace(net.architecture.release().relations);
    relation_weights_ = LoadTensor<int8_t>(net, "relations.weight");
    relation_psqt_ = LoadTensor<int32_t>(net, "relation_psqt.weight");
  }
}

EngineAccumulator::Result EngineAccumulator::Accumulate(const binpack::TrainingPosition& position,
                                                        std::vector<int16_t> (&sums)[2]) const {
  View views[2];
  map_.Expand(position, views);
  const int bucket = map_.output_bucket[views[0].count];
  return {bucket, AccumulateSide(position, 0, views[0], bucket, sums[0].data()) -
                      AccumulateSide(position, 1, views[1], bucket, sums[1].data())};
}

int64_t EngineAccumulator::AccumulateSide(const binpack::TrainingPosition& position, int side,
                                          const View& view, int bucket,
                                          int16_t* accumulator) const {
  const size_t first_row = size_t{view.bank} * kBankRows;
  std::copy_n(feature_biases_.data(), width_, accumulator);
  AddRows(view, &feature_weights_[first_row * width_], width_, accumulator);
  if (psqt_.empty()) return 0;
  const int64_t psqt = SumColumn(view, &psqt_[first_row * buckets_ + bucket], buckets_);
  if (!relation_map_) return psqt;
  RelationView relations;
  relation_map_->Expand(position, side, relations);
  AddRows(relations, relation_weights_.data(), width_, accumulator);
  return psqt + SumColumn(relations, &relation_psqt_[bucket], buckets_);
}

}  // namespace hone::nnue
