#pragma once

#include "cluster/bfloat16.h"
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

// These two convert a run of values for each index, which is 16 bytes of the narrow ones.
inline constexpr int kNarrowRun = 8;

struct alignas(16) WideRun {
  float values[kNarrowRun];
};
struct alignas(16) NarrowRun {
  Bfloat16 values[kNarrowRun];
};

struct NarrowOp {
  const WideRun* from;
  NarrowRun* to;

  HONE_INLINE void operator()(int64_t index) const {
    const WideRun wide = from[index];
    NarrowRun narrow;
    for (int i = 0; i < kNarrowRun; ++i) narrow.values[i] = Bfloat16::Of(wide.values[i]);
    to[index] = narrow;
  }
};

struct WidenOp {
  const NarrowRun* from;
  WideRun* to;

  HONE_INLINE void operator()(int64_t index) const {
    const NarrowRun narrow = from[index];
    WideRun wide;
    for (int i = 0; i < kNarrowRun; ++i) wide.values[i] = narrow.values[i].value();
    to[index] = wide;
  }
};

struct ScaleOp {
  float* values;
  float factor;

  HONE_INLINE void operator()(int64_t index) const { values[index] *= factor; }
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
