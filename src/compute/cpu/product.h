#pragma once

#include <algorithm>

#include "compute/device.h"

namespace hone::cpu {

// Threads share a product in squares of this side.
inline constexpr int kProductTaskSide = 512;

// These two stop at the factor's edge.
inline Factor RowsOf(const Factor& factor, int64_t first, int64_t most) {
  const int64_t count = std::min(most, factor.rows() - first);
  return {factor.transposed ? factor.matrix.Cols(first, count) : factor.matrix.Rows(first, count),
          factor.transposed};
}
inline Factor ColsOf(const Factor& factor, int64_t first, int64_t most) {
  return {RowsOf({factor.matrix, !factor.transposed}, first, most).matrix, factor.transposed};
}

// On the calling thread.
void CopyTransposed(Matrix from, Matrix to);

// Device::Multiply, with every sum on one thread. All elements are summed in the same order, so
// equal rows of a factor give equal results.
void Multiply(const Factor& left, const Factor& right, const Matrix& product, Write write);

}  // namespace hone::cpu
