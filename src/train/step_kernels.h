#pragma once

#include "optim/rules.h"

namespace hone {

// Moves a step's sums into its row of a ring, so that the host can look at many steps at once.
struct RecordStepOp {
  double* sums;
  double* ring;
  const StepScalars* now;
  int rows;
  int cols;

  HONE_INLINE void operator()(int64_t col) const {
    ring[now->step % rows * cols + col] = sums[col];
    sums[col] = 0;
  }
};

}  // namespace hone
