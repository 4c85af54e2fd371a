#pragma once

#include "compute/lane.h"
#include "compute/matrix.h"

namespace hone::speech {

// Sets every row to the bias.
struct SpreadBiasOp {
  const float* bias;
  Matrix output;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    output.Store(row, col, Lane::Load(bias + col));
  }
};

struct NarrowOp {
  const double* from;
  float* to;

  HONE_INLINE void operator()(int64_t index) const { to[index] = static_cast<float>(from[index]); }
};

}  // namespace hone::speech
