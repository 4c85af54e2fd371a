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

// Calls op(index) for work that is not on lanes. If it returns a float, the sum is added to *total.
template <class Op>
void ForEach(Device& device, int64_t count, const Op& op, double* total = nullptr) {
  if constexpr (kBuiltWithCuda) {
    if (device.is_gpu()) return cuda::ForEach(device, count, op, total);
  }
  cpu::ForEach(count, op, total);
}

}  // namespace hone
