#pragma once

// The three derivatives of s' M o, each query having its own d x d matrix M. As in
// elementwise_kernels.h they serve both passes: backward, the target's place holds its gradient.

#include "kge/embedding.h"

namespace hone::kge {

struct Bilinear {
  QueryBlock block;
  // A matrix in each row.
  Table relations;
  Matrix subjects;
  Matrix objects;
  // Set in the backward pass only: the gradients of the vectors.
  Matrix gradients;

  HONE_INLINE int dimension() const { return subjects.cols; }
  // The forward pass wants the derivative by the target, and the backward pass the other two.
  HONE_INLINE bool Wants(int slot, int64_t row) const {
    return !block.IsPadding(row) && (block[row].target == slot) != static_cast<bool>(gradients);
  }

  template <class Lane>
  HONE_INLINE Lane Element(int64_t row, const Query& query, int line, int col) const {
    const int at = line * dimension() + col;
    if (query.target == kRelation) return gradients.Load<Lane>(row, at);
    return relations.Read<Lane>(query.rows.relation, at, kRelation, block.Id(row));
  }
};

// For the operations that visit each line of each query's matrix.
struct MatrixLine {
  HONE_INLINE MatrixLine(int64_t index, int dimension)
      : row(index / dimension), line(static_cast<int>(index - row * dimension)) {}
  int64_t row;
  int line;
};

// s' M
struct ByObjectOp : Bilinear {
  Matrix out;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    Lane sum = 0.0F;
    if (Wants(kObject, row)) {
      const Query query = block[row];
      for (int line = 0; line < dimension(); ++line) {
        sum = sum + Element<Lane>(row, query, line, col) * subjects.FloatRow(row)[line];
      }
    }
    out.Store(row, col, sum);
  }
};

// The terms of M o.
struct BySubjectOp : Bilinear {
  template <class Lane>
  HONE_INLINE Lane At(int64_t index, int col) const {
    const auto [row, line] = MatrixLine(index, dimension());
    if (!Wants(kSubject, row)) return 0.0F;
    return Element<Lane>(row, block[row], line, col) * objects.Load<Lane>(row, col);
  }
};

// s o': a vector in the forward pass, and in the backward pass the gradient of M.
struct ByRelationOp : Bilinear {
  Matrix vectors;

  template <class Lane>
  HONE_INLINE void At(int64_t index, int col) const {
    const auto [row, line] = MatrixLine(index, dimension());
    const Lane product = objects.Load<Lane>(row, col) * subjects.FloatRow(row)[line];
    const int at = line * dimension() + col;
    if (vectors) {
      vectors.Store(row, at, product);
    } else if (Wants(kRelation, row)) {
      relations.AddGradient(block[row].rows.relation, at, kRelation, block.Id(row), product);
    }
  }
};

}  // namespace hone::kge
