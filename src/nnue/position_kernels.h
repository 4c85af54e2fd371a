#pragma once

// The two ends of a step, which work on whole positions.

#include "compute/matrix.h"
#include "nnue/features.h"
#include "nnue/grid.h"
#include "nnue/loss.h"

namespace hone::nnue {

// Gradients of single positions are often below 1e-6, where 16-bit floats have few digits left.
inline constexpr float kGradientScale = 4096;

// View 2n is the mover's of position n, and view 2n + 1 the opponent's.
struct ExpandOp {
  FeatureMap map;
  const binpack::TrainingPosition* positions;
  View* views;
  uint8_t* buckets;

  HONE_INLINE void operator()(int64_t index) const {
    const binpack::TrainingPosition position = positions[index];
    map.Expand(position, views + 2 * index);
    buckets[index] = map.output_bucket[position.PieceCount()];
  }
};

// A list for hone::SparseTable in which each row has a place of its own.
struct UnlistRowsOp {
  int32_t* listed;

  HONE_INLINE void operator()(int64_t row) const { listed[row] = -1; }
};

// Workers that meet at a row write the same number.
template <class AnyView>
struct ListRowsOp {
  const AnyView* views;
  int64_t count;
  int64_t workers;
  int32_t* listed;

  HONE_INLINE void operator()(int64_t worker) const {
    for (int64_t number = worker; number < count; number += workers) {
      const AnyView& view = views[number];
      for (uint32_t slot = 0; slot < view.count; ++slot) {
        const int32_t row = view.bank * kBankRows + view.rows[slot];
        listed[row] = row;
      }
    }
  }
};

struct WeighOp {
  Loss loss;
  const binpack::TrainingPosition* positions;
  int count;

  // A term of the batch's mean weight.
  HONE_INLINE float operator()(int64_t index) const {
    return loss.Weight(positions[index].score) / count;
  }
};

// What the loss needs to know of the whole batch, in device memory.
struct BatchSettings {
  const Lambda* lambda;
  // Null if all positions weigh the same.
  const double* mean_weight;
};

// Adds up the net's output, returns the loss, and leaves its gradient, and that of the PSQT.
struct LossOp {
  Loss loss;
  BatchSettings batch;
  const binpack::TrainingPosition* positions;
  const uint8_t* buckets;
  const float* sums;
  int sides;
  const float* bias;
  // Stockfish styles only: a column that bypasses the hidden layers, less a second one if there is
  // one; the grid of the sum so far; and a row of PSQT a view.
  Matrix bypass;
  Grid positional;
  Matrix psqt;
  float* output_gradients;

  HONE_INLINE float Output(int64_t index, int bucket) const {
    float output = bias[bucket];
    for (int side = 0; side < sides; ++side) output += sums[index * sides + side];
    if (!psqt) return output;
    const float* const direct = bypass.FloatRow(index);
    return positional.TowardZero(output + direct[0] - (bypass.cols == 2 ? direct[1] : 0)) +
           (psqt.FloatRow(2 * index)[bucket] - psqt.FloatRow(2 * index + 1)[bucket]) / 2;
  }

  HONE_INLINE float operator()(int64_t index) const {
    const int bucket = buckets[index];
    const binpack::TrainingPosition& position = positions[index];
    const auto [value, slope] = loss(Output(index, bucket), position.score, position.result,
                                     batch.lambda->Of(position.Occupied()));
    const float weight = batch.mean_weight == nullptr
                             ? 1
                             : loss.Weight(position.score) / static_cast<float>(*batch.mean_weight);
    const float gradient = kGradientScale * weight * slope;
    output_gradients[index] = gradient;
    for (int col = 0; col < psqt.cols; ++col) {
      psqt.FloatRow(2 * index)[col] = col == bucket ? gradient / 2 : 0;
      psqt.FloatRow(2 * index + 1)[col] = col == bucket ? -gradient / 2 : 0;
    }
    return weight * value;
  }
};

// A pair of columns also went through the next layer, and has that gradient already.
struct BypassBackwardOp {
  Matrix bypass;
  const float* output_gradients;

  HONE_INLINE void operator()(int64_t index) const {
    float* const direct = bypass.FloatRow(index);
    if (bypass.cols == 1) {
      direct[0] = output_gradients[index];
    } else {
      direct[0] += output_gradients[index];
      direct[1] -= output_gradients[index];
    }
  }
};

}  // namespace hone::nnue
