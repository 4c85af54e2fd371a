#pragma once

// The mathematics of matrix_ops.h.

#include "compute/lane.h"
#include "compute/matrix.h"

namespace hone {

struct FillOp {
  Matrix matrix;
  float value;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    matrix.Store(row, col, Lane(value));
  }
};

template <class Lane>
HONE_INLINE Lane LoadShared(const Matrix& shared, int64_t row, int col) {
  if (!shared) return 0.0F;
  return shared.Load<Lane>(static_cast<uint32_t>(row) % static_cast<uint32_t>(shared.rows), col);
}

struct AddSharedOp {
  Matrix in;
  Matrix shared;
  Matrix out;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    out.Store(row, col, Lane::Load(in.FloatRow(row) + col) + LoadShared<Lane>(shared, row, col));
  }
};

struct SumSharedOp {
  Matrix in;
  Matrix total;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    Lane sum = Lane::Load(total.FloatRow(row) + col);
    for (int64_t source = row; source < in.rows; source += total.rows) {
      sum = sum + Lane::Load(in.FloatRow(source) + col);
    }
    sum.Store(total.FloatRow(row) + col);
  }
};

struct AddScaledOp {
  Matrix in;
  float factor;
  Matrix total;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    total.Store(row, col, total.Load<Lane>(row, col) + in.Load<Lane>(row, col) * factor);
  }
};

struct ColumnSumsOp {
  Matrix in;

  template <class Lane>
  HONE_INLINE Terms<Lane, 1> At(int64_t row, int col) const {
    return {{in.Load<Lane>(row, col)}};
  }
};

struct ClampSumOp {
  Matrix own;
  Matrix shared;
  float limit;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const Lane base = LoadShared<Lane>(shared, row, col);
    own.Store(row, col, Min(Max(own.Load<Lane>(row, col), -limit - base), limit - base));
  }
};

}  // namespace hone
