#pragma once

#include <cstdint>

#include "compute/matrix.h"

namespace hone {

// Where one row of a table has its gradient.
struct alignas(16) RowGradient {
  // The places in GatheredGradient::sources of the terms that are still to be summed.
  uint32_t begin;
  uint32_t end;
  // Whether the row of Parameters::gradients holds a part. If not, it is zero and is not read.
  bool is_stored;
};

// The gradient of a table, as a backward pass may leave it for the update to finish in registers.
// That saves writing, reading and clearing it. Rows with many terms should be summed beforehand,
// since one thread takes all those of a row. The default is a gradient that is stored whole.
struct GatheredGradient {
  // The table.
  Matrix weights = {};
  // In device memory, for each of its rows.
  const RowGradient* rows = nullptr;
  // The numbers of rows of `terms`, which are as long as the table's.
  const uint32_t* sources = nullptr;
  Matrix terms = {};

  HONE_INLINE RowGradient Of(int64_t row) const {
    return rows == nullptr ? RowGradient{0, 0, true} : rows[row];
  }

  // `stored` is the lane's place in Parameters::gradients.
  template <class Lane>
  HONE_INLINE Lane Load(const RowGradient& row, int col, const float* stored) const {
    const Lane start = row.is_stored ? Lane::Load(stored) : Lane(0.0F);
    if (row.begin == row.end) return start;
    if constexpr (Lane::kHasHalf) {
      if (terms.type == ElementType::kHalf) return AddTerms(start, row, terms.HalfRow(0) + col);
    }
    return AddTerms(start, row, terms.FloatRow(0) + col);
  }

 private:
  template <class Lane, class Element>
  HONE_INLINE Lane AddTerms(const Lane& start, const RowGradient& row, const Element* lane) const {
    Lane sum = start;
#ifdef __CUDA_ARCH__
#pragma unroll(8 / sizeof(Element))
#endif
    for (uint32_t place = row.begin; place < row.end; ++place) {
      sum = sum + Lane::Load(lane + sources[place] * terms.stride);
    }
    return sum;
  }
};

}  // namespace hone
