#pragma once

// The mathematics of branches.h and attention.h, but for attention itself.

#include "commentary/packed.h"
#include "compute/matrix.h"

namespace hone::commentary {

struct ClearPaddingOp {
  const PackedToken* tokens;
  Matrix matrix;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    if (tokens[row].label == PackedToken::kNoLabel) matrix.Store(row, col, Lane(0.0F));
  }
};

struct ProductOp {
  Matrix left;
  Matrix right;

  template <class Lane>
  HONE_INLINE Lane At(int64_t row, int col) const {
    return left.Load<Lane>(row, col) * right.Load<Lane>(row, col);
  }
};

// Each comment has one row, which becomes the last of its keys.
struct AppendOp {
  const PackedComment* comments;
  Matrix newest;
  Matrix cache;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    cache.Store(comments[row].first_key + comments[row].keys - 1, col, newest.Load<Lane>(row, col));
  }
};

// Bias, ReLU and dropout, in place.
struct ActivateOp {
  const PackedToken* tokens;
  Matrix hidden;
  Matrix bias;
  Dropout dropout;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const Lane sum = hidden.Load<Lane>(row, col) + bias.Load<Lane>(0, col);
    const Lane kept = dropout.Factor<Lane>(tokens[row].noise + col);
    hidden.Store(row, col, Select(sum < 0.0F, Lane(0.0F), sum * kept));
  }
};

// In place. Its sums are the bias's gradient. What is still positive was not dropped.
struct ActivateBackwardOp {
  Matrix hidden;
  Matrix gradients;
  float kept_factor;

  template <class Lane>
  HONE_INLINE Terms<Lane, 1> At(int64_t row, int col) const {
    const Lane gradient = Select(hidden.Load<Lane>(row, col) > 0.0F,
                                 gradients.Load<Lane>(row, col) * kept_factor, Lane(0.0F));
    gradients.Store(row, col, gradient);
    return {{gradient}};
  }
};

// Adds the results of SumColumns to the gradients of vectors, passing over empty ones.
struct AddToVectorsOp {
  static constexpr int kMostVectors = 3;

  const double* sums;
  Matrix vectors[kMostVectors];

  HONE_INLINE void operator()(int64_t col) const {
    HONE_UNROLL
    for (int index = 0; index < kMostVectors; ++index) {
      if (vectors[index]) vectors[index].FloatRow(0)[col] += sums[index * vectors[0].cols + col];
    }
  }
};

}  // namespace hone::commentary
