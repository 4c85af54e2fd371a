#pragma once

// What the kernels share to read tables: dropout, and the two halves of a row.

#include "base/random.h"
#include "compute/dropout.h"
#include "compute/matrix.h"
#include "kge/query.h"

namespace hone::kge {

// A mask is a function of the step, its use, and a query's id or a table's row. So the backward
// pass computes it again, and neither sub-batches nor the device change it.
struct Dropout {
  // After the three slots of a query.
  enum Use { kEntityCandidates = 3, kRelationCandidates, kChannels, kProjection, kUseCount };

  float rate = 0;
  // In device memory.
  const uint64_t* step_key = nullptr;

  // 0 for a dropped element, else 1 / (1 - rate).
  template <class Lane>
  HONE_INLINE Lane Factor(int use, int64_t id, int col) const {
    if (rate == 0) return 1.0F;
    const auto first = static_cast<uint32_t>(MixBits(*step_key + id * kUseCount + use));
    return DropoutFactor<Lane>(rate, first + col);
  }
};

struct Table {
  Matrix weights;
  // Empty if there is no backward pass.
  Matrix gradients = {};
  Dropout dropout = {};

  template <class Lane>
  HONE_INLINE Lane Read(int64_t row, int col, int use, int64_t id) const {
    return Lane::Load(weights.FloatRow(row) + col) * dropout.Factor<Lane>(use, id, col);
  }
  // The backward pass of Read.
  template <class Lane>
  HONE_INLINE void AddGradient(int64_t row, int col, int use, int64_t id,
                               const Lane& gradient) const {
    (gradient * dropout.Factor<Lane>(use, id, col)).AddTo(gradients.FloatRow(row) + col);
  }
};

// Matching elements of the two halves of a row: for complex numbers, real and imaginary parts.
// Where a row is not in halves, `high` is zero.
template <class Lane>
struct Pair {
  Lane low;
  Lane high;

  HONE_INLINE static Pair Zero() { return {0.0F, 0.0F}; }
  HONE_INLINE static Pair OfAngle(const Lane& angle) { return {Cos(angle), Sin(angle)}; }
  HONE_INLINE static Pair Load(const Matrix& matrix, int64_t row, int col, int half) {
    return {matrix.Load<Lane>(row, col),
            matrix.cols > half ? matrix.Load<Lane>(row, col + half) : Lane(0.0F)};
  }
  HONE_INLINE void Store(const Matrix& matrix, int64_t row, int col, int half) const {
    matrix.Store(row, col, low);
    if (matrix.cols > half) matrix.Store(row, col + half, high);
  }

  HONE_INLINE Pair operator+(const Pair& other) const {
    return {low + other.low, high + other.high};
  }
  HONE_INLINE Pair operator-(const Pair& other) const {
    return {low - other.low, high - other.high};
  }
  HONE_INLINE Pair operator*(const Pair& other) const {
    return {low * other.low - high * other.high, low * other.high + high * other.low};
  }
  HONE_INLINE Pair Scaled(const Lane& factor) const { return {low * factor, high * factor}; }
  HONE_INLINE Pair Conjugate() const { return {low, -high}; }
  HONE_INLINE Lane SquaredModulus() const { return low * low + high * high; }
  // For a Pair made by OfAngle: the angle's gradient, given the Pair's.
  HONE_INLINE Pair AngleGradient(const Pair& gradient) const {
    return {low * gradient.high - high * gradient.low, 0.0F};
  }
};

// Copies the row that each query has in one slot.
struct GatherOp {
  QueryBlock block;
  Table table;
  Slot slot;
  // What a query gets whose target is that slot; zeros if this is empty.
  Matrix for_target;
  Matrix out;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    Lane value = 0.0F;
    if (!block.IsPadding(row)) {
      const Query query = block[row];
      if (query.target != slot) {
        value = table.Read<Lane>(query.rows[slot], col, slot, block.Id(row));
      } else if (for_target) {
        value = for_target.Load<Lane>(row, col);
      }
    }
    out.Store(row, col, value);
  }
};

struct GatherBackwardOp {
  QueryBlock block;
  Table table;
  Slot slot;
  Matrix gradients;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    if (block.IsPadding(row)) return;
    const Query query = block[row];
    if (query.target == slot) return;
    table.AddGradient(query.rows[slot], col, slot, block.Id(row), gradients.Load<Lane>(row, col));
  }
};

}  // namespace hone::kge
