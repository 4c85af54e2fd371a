#pragma once

// The two ends of a step, which work on whole positions.

#include "compute/matrix.h"
#include "nnue/features.h"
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

// Adds up the net's output, returns the loss, and leaves its gradient in place of every term.
struct LossOp {
  Loss loss;
  const float* lambda;
  const binpack::TrainingPosition* positions;
  const uint8_t* buckets;
  const float* sums;
  int sides;
  const float* bias;
  // Stockfish style only: one column that bypasses the hidden layers, and a row of PSQT a view.
  Matrix bypass;
  Matrix psqt;
  float* output_gradients;

  HONE_INLINE float operator()(int64_t index) const {
    const int bucket = buckets[index];
    float output = bias[bucket];
    for (int side = 0; side < sides; ++side) output += sums[index * sides + side];
    if (psqt) {
      output += *bypass.FloatRow(index) +
                (psqt.FloatRow(2 * index)[bucket] - psqt.FloatRow(2 * index + 1)[bucket]) / 2;
    }

    const auto [value, slope] =
        loss(output, positions[index].score, positions[index].result, *lambda);
    const float gradient = kGradientScale * slope;
    output_gradients[index] = gradient;
    if (psqt) {
      *bypass.FloatRow(index) = gradient;
      for (int col = 0; col < psqt.cols; ++col) {
        psqt.FloatRow(2 * index)[col] = col == bucket ? gradient / 2 : 0;
        psqt.FloatRow(2 * index + 1)[col] = col == bucket ? -gradient / 2 : 0;
      }
    }
    return value;
  }
};

}  // namespace hone::nnue
