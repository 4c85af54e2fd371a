#pragma once

#include "compute/device.h"
#include "compute/matrix_kernels.h"
#include "optim/fixed_point.h"

namespace hone {

// A tensor in the form in which a step reads it, such as 16 bits. As an operation, it makes that.
struct WeightCopy {
  Matrix weights;
  // It may have more rows, which are left alone.
  Matrix copy;
  // If not empty, shared[row % shared.rows] is added to each row.
  Matrix shared = {};
  FixedPoint grid = {};

  template <class Lane>
  HONE_INLINE void Write(int64_t row, int col, const Lane& weight) const {
    copy.Store(row, col, grid.Nearest(weight + LoadShared<Lane>(shared, row, col)));
  }

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    Write(row, col, Lane::Load(weights.FloatRow(row) + col));
  }
};

// Counts the elements of a copy that are further from their weights than rounding explains.
struct CountStaleOp {
  WeightCopy of;

  template <class Lane>
  HONE_INLINE Lane At(int64_t row, int col) const {
    constexpr float kLargestHalf = 65504;
    const Lane exact = of.weights.Load<Lane>(row, col) + LoadShared<Lane>(of.shared, row, col);
    const Lane allowed = Abs(exact) * 0x1p-10F + (0x1p-24F + of.grid.step());
    const Lane error = Abs(of.copy.Load<Lane>(row, col) - exact);
    return Select((error > allowed) & (Abs(exact) < kLargestHalf), Lane(1.0F), Lane(0.0F));
  }
};

void MakeCopy(Device& device, const WeightCopy& copy);

// Adds to *count, in device memory.
void CountStale(Device& device, const WeightCopy& copy, double* count);

}  // namespace hone
