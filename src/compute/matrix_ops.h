#pragma once

#include "compute/device.h"

namespace hone {

void Fill(Device& device, const Matrix& matrix, float value);

// out[row] = in[row] + shared[row % shared.rows], in out's element type. `shared` may be empty.
void AddShared(Device& device, const Matrix& in, const Matrix& shared, const Matrix& out);

// The gradient of that for `shared`: total[row % total.rows] += in[row].
void SumShared(Device& device, const Matrix& in, const Matrix& total);

// total += factor * in.
void AddScaled(Device& device, const Matrix& in, float factor, const Matrix& total);

// sums[col] = the sum of that column.
void ColumnSums(Device& device, const Matrix& in, double* sums);

// Moves `own` so that own[row] + shared[row % shared.rows] lies within +-limit.
void ClampSum(Device& device, const Matrix& own, const Matrix& shared, float limit);

}  // namespace hone
