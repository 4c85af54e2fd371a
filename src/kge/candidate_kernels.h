#pragma once

// The copy of a table that has its dropout, or 16 bits.

#include "kge/embedding.h"

namespace hone::kge {

struct CopyCandidatesOp {
  Table table;
  int use;
  Matrix copy;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    copy.Store(row, col, table.Read<Lane>(row, col, use, row));
  }
};

struct CopyCandidatesBackwardOp {
  Table table;
  int use;
  Matrix copy_gradients;

  // Each element has one owner, so this needs no atomic add.
  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const Lane own =
        copy_gradients.Load<Lane>(row, col) * table.dropout.Factor<Lane>(use, row, col);
    table.gradients.Store(row, col, table.gradients.Load<Lane>(row, col) + own);
  }
};

}  // namespace hone::kge
