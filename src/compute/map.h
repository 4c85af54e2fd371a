#pragma once

// Schedules an operation on either device. The operation is a small struct of pointers and
// numbers, copied by value. Each one that is used needs a line in a .cu file (see cuda/map.cuh).
// This header is heavy: include it in .cc files only.

#include "base/build_config.h"
#include "compute/cpu/map.h"
#include "compute/cuda/map.h"
#include "compute/device.h"

namespace hone {

// Calls op.At<Lane>(row, col) so as to cover every element once, in any order. If At returns a
// Lane, the sum of all is added to *total, on a CPU in an order that threads do not change.
//
// When `cols` is a multiple of 8, so must be the distance of everything that At loads or stores
// from the start of its buffer: a GPU then moves 8 elements at once.
template <class Op>
void Map(Device& device, Extent extent, const Op& op, double* total = nullptr) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_gpu()) return cuda::Map(device, extent, op, total);
  }
  cpu::Map(extent, op, total);
}

// sums[row] = the sum over the row of op.At<Lane>(row, col).
template <class Op>
void SumRows(Device& device, Extent extent, const Op& op, float* sums) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_gpu()) return cuda::SumRows(device, extent, op, sums);
  }
  cpu::SumRows(extent, op, sums);
}

// A Map whose op.At returns Terms: sums[k * cols + col] = the sum of term k down that column.
template <class Op>
void SumColumns(Device& device, Extent extent, const Op& op, double* sums) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_gpu()) return cuda::SumColumns(device, extent, op, sums);
  }
  cpu::SumColumns(extent, op, sums);
}

// A Map whose rows may AddTo the same places, provided that two columns never do. A CPU gives each
// strip of columns to one thread, so its sums do not depend on the thread count.
template <class Op>
void Scatter(Device& device, Extent extent, const Op& op) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_gpu()) return cuda::Map(device, extent, op, nullptr);
  }
  cpu::Scatter(extent, op);
}

// For work that reduces a row and then goes on with the result, such as a softmax. Every member of
// a team, which is a block of threads on a GPU and one thread on a CPU, calls
// op.Row<Lane>(team, row). What the members return is added to *total. A team has
//
//   rank() and size(), by which its members share the work
//   Sum(float) and Max(float) over the members, and Sync(), after which they see each other's
//   stores
//
// All members must make the same calls of those three. extent.cols only chooses the team's size.
template <class Op>
void ForEachRow(Device& device, Extent extent, const Op& op, double* total = nullptr) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_gpu()) return cuda::ForEachRow(device, extent, op, total);
  }
  cpu::ForEachRow(extent, op, total);
}

// Calls op(index) for work that is not on lanes. If it returns a float, the sum is added to *total.
template <class Op>
void ForEach(Device& device, int64_t count, const Op& op, double* total = nullptr) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_gpu()) return cuda::ForEach(device, count, op, total);
  }
  cpu::ForEach(count, op, total);
}

}  // namespace hone
