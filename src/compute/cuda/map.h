#pragma once

// The GPU's schedules for compute/map.h, as host code sees them. They are defined in map.cuh.

#include "compute/device.h"
#include "compute/lane.h"

namespace hone::cuda {

template <class Op>
void Map(Device& device, Extent extent, const Op& op, double* total = nullptr);

template <class Op>
void SumRows(Device& device, Extent extent, const Op& op, float* sums);

template <class Op>
void SumColumns(Device& device, Extent extent, const Op& op, double* sums);

template <class Op>
void ForEachRow(Device& device, Extent extent, const Op& op, double* total = nullptr);

template <class Op>
void ForEach(Device& device, int64_t count, const Op& op, double* total = nullptr);

}  // namespace hone::cuda
