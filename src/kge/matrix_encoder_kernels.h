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

// For the operations that visit each line, or each band of lines, of each query's matrix.
struct MatrixPart {
  HONE_INLINE MatrixPart(int64_t index, int parts)
      : row(index / parts), part(static_cast<int>(index - row * parts)) {}
  int64_t row;
  int part;
};

// s' M
struct ByObjectOp : Bilinear {
  Matrix out;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    Lane sum = 0.0F;
    if (Wants(kObject, row)) {
      const Query query = block[row];
      const auto term = [&](int line) HONE_LAMBDA {
        return Element<Lane>(row, query, line, col) * subjects.FloatRow(row)[line];
      };
      // Four terms at a time need not wait for each other's sums.
      int line = 0;
      for (; line + 4 <= dimension(); line += 4) {
        sum = sum + ((term(line) + term(line + 1)) + (term(line + 2) + term(line + 3)));
      }
      for (; line < dimension(); ++line) sum = sum + term(line);
    }
    out.Store(row, col, sum);
  }
};

// The terms of M o.
struct BySubjectOp : Bilinear {
  template <class Lane>
  HONE_INLINE Lane At(int64_t index, int col) const {
    const auto [row, line] = MatrixPart(index, dimension());
    if (!Wants(kSubject, row)) return 0.0F;
    return Term<Lane>(row, block[row], line, col);
  }
  template <class Lane>
  HONE_INLINE Lane Term(int64_t row, const Query& query, int line, int col) const {
    return Element<Lane>(row, query, line, col) * objects.Load<Lane>(row, col);
  }
};

// s o': a vector in the forward pass, and in the backward pass the gradient of M.
struct ByRelationOp : Bilinear {
  // Its rows are bands of so many lines, which share the look-up of their query.
  static constexpr int kLines = 16;

  Matrix vectors;

  HONE_INLINE int bands() const { return (dimension() + kLines - 1) / kLines; }

  template <class Lane>
  HONE_INLINE void At(int64_t index, int col) const {
    const auto [row, band] = MatrixPart(index, bands());
    if (!vectors && !Wants(kRelation, row)) return;
    const Lane object = objects.Load<Lane>(row, col);
    const float* const subject = subjects.FloatRow(row);
    const int end = (band + 1) * kLines < dimension() ? (band + 1) * kLines : dimension();
    if (vectors) {
      for (int line = band * kLines; line < end; ++line) {
        vectors.Store(row, line * dimension() + col, object * subject[line]);
      }
      return;
    }
    const int32_t relation = block[row].rows.relation;
    const int64_t id = block.Id(row);
    for (int line = band * kLines; line < end; ++line) {
      relations.AddGradient(relation, line * dimension() + col, kRelation, id,
                            object * subject[line]);
    }
  }
};

}  // namespace hone::kge
