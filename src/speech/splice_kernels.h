#pragma once

// A Term of a descriptor, forward and backward. `own` is its columns of the stage's input, and
// `source` its columns of the source's output.

#include "compute/lane.h"
#include "compute/matrix.h"

namespace hone::speech {

struct SplicedRows {
  // Null if the source has the same rows.
  const int32_t* frames;
  uint32_t sequences;

  // Negative where the term is zero.
  HONE_INLINE int64_t SourceOf(int64_t row) const {
    if (frames == nullptr) return row;
    const uint32_t frame = static_cast<uint32_t>(row) / sequences;
    return row + (int64_t{frames[frame]} - frame) * sequences;
  }
};

struct SpliceOp {
  SplicedRows rows;
  // Empty for a constant.
  Matrix source;
  Matrix own;
  float scale;
  bool adds;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const int64_t from = rows.SourceOf(row);
    Lane value = from < 0 ? 0.0F : scale;
    if (from >= 0 && source) value = value * source.Load<Lane>(from, col);
    own.Store(row, col, adds ? own.Load<Lane>(row, col) + value : value);
  }
};

struct SpliceBackwardOp {
  SplicedRows rows;
  Matrix source_gradient;
  Matrix own_gradient;
  float scale;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const int64_t to = rows.SourceOf(row);
    if (to < 0) return;
    (own_gradient.Load<Lane>(row, col) * scale).AddTo(source_gradient.FloatRow(to) + col);
  }
};

}  // namespace hone::speech
