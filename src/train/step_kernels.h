#pragma once

#include "optim/update_kernels.h"

namespace hone {

// Moves a step's sums and outcome into its row of two rings, so that the host can look at many
// steps at once.
struct RecordStepOp {
  double* sums;
  double* ring;
  const UpdateOutcome* outcome;
  UpdateOutcome* outcome_ring;
  const StepScalars* now;
  int rows;
  int cols;

  HONE_INLINE void operator()(int64_t col) const {
    ring[now->step % rows * cols + col] = sums[col];
    sums[col] = 0;
    if (col == 0) outcome_ring[now->step % rows] = *outcome;
  }
};

// Sums to zero, or to NaN if a value is not finite.
struct TaintOp {
  const float* values;

  template <class Lane>
  HONE_INLINE Lane At(int64_t block, int col) const {
    return Taint(Lane::Load(values + block * Layout::kBlock + col));
  }
};

}  // namespace hone
