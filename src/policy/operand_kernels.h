#pragma once

// Between compact planes and flat weights on one side, and padded operands on the other.

#include "compute/lane.h"
#include "compute/matrix.h"
#include "games/sample.h"

namespace hone::policy {

struct ExpandPlanesOp {
  static constexpr int kClockPlane = games::kInputPlanes - 1;
  static constexpr float kClockUnit = 99;

  const games::Planes* planes;
  Matrix squares;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const uint64_t* words = planes[row / games::kSquares].words;
    const auto square = static_cast<int>(row % games::kSquares);
    const auto bit = [&](int plane) { return static_cast<int>(words[plane] >> square) & 1; };
    alignas(64) float values[Lane::kSize];
    if (col + Lane::kSize <= kClockPlane) {
      for (int i = 0; i < Lane::kSize; ++i) values[i] = bit(col + i);
    } else {
      const float clock = words[kClockPlane] / kClockUnit;
      for (int i = 0; i < Lane::kSize; ++i) {
        values[i] = col + i < kClockPlane ? bit(col + i) : col + i == kClockPlane ? clock : 0;
      }
    }
    squares.Store(row, col, Lane::Load(values));
  }
};

// offsets[row] is where that row of `padded` lies in the flat buffer, or negative for padding.
struct PadRowsOp {
  const float* weights;
  const int64_t* offsets;
  Matrix padded;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    if (offsets[row] >= 0) padded.Store(row, col, Lane::Load(weights + offsets[row] + col));
  }
};

struct AddPaddedRowsOp {
  Matrix padded;
  float factor;
  const int64_t* offsets;
  float* gradients;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    if (offsets[row] < 0) return;
    float* to = gradients + offsets[row] + col;
    (Lane::Load(to) + padded.Load<Lane>(row, col) * factor).Store(to);
  }
};

// Rows are the blocks of the flat buffer.
struct KernelSquaresOp {
  Matrix weights;
  const float* decays;
  float factor;

  template <class Lane>
  HONE_INLINE Lane At(int64_t block, int col) const {
    const Lane weight = weights.Load<Lane>(block, col);
    return weight * weight * (decays[block] * factor);
  }
};

}  // namespace hone::policy
