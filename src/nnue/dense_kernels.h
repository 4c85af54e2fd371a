#pragma once

// The mathematics of dense_layers.h, apart from the matrix products.

#include "nnue/activation.h"

namespace hone::nnue {

// The output bucket of each position of a tile. All lie in [first, first + count).
struct Buckets {
  const uint8_t* of_position;
  int64_t positions;
  int first;
  int count;
};

// Keeps, of every bucket's products, those of the position's own, and adds its bias.
struct SelectBucketOp {
  Buckets buckets;
  Matrix products;
  Matrix bias;
  Matrix out;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const int bucket = buckets.of_position[row];
    const Lane product = products.Load<Lane>(row, (bucket - buckets.first) * out.cols + col);
    out.Store(row, col, product + bias.Load<Lane>(bucket, col));
  }
};

// The reverse. `spread` has one row for each position and bucket.
struct SpreadBucketOp {
  Buckets buckets;
  Matrix gradients;
  Matrix spread;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const uint32_t position = static_cast<uint32_t>(row) / buckets.count;
    const bool is_own =
        row - position * buckets.count == buckets.of_position[position] - buckets.first;
    spread.Store(row, col,
                 is_own ? FitInto(spread, gradients.Load<Lane>(position, col)) : Lane(0.0F));
  }
};

// The terms of the last layer's dot product. A position has 1 << side_bits rows of inputs, and a
// bucket as many rows of weights.
struct OutputTermsOp {
  Buckets buckets;
  Activated in;
  int side_bits;
  Matrix weights;

  HONE_INLINE int WeightRow(int bucket, int64_t row) const {
    return (bucket << side_bits) + static_cast<int>(row & side_bits);
  }

  template <class Lane>
  HONE_INLINE Lane At(int64_t row, int col) const {
    const int weight_row = WeightRow(buckets.of_position[row >> side_bits], row);
    return in.Forward<Lane>(row, col) * Lane::Load(weights.FloatRow(weight_row) + col);
  }
};

// Its "rows" are one side of a group of positions, whose weight gradients are summed in registers.
struct OutputBackwardOp {
  OutputTermsOp forward;
  int group_size;
  const float* output_gradients;
  Matrix weight_gradients;
  float* bias_gradients;

  template <class Lane>
  HONE_INLINE void At(int64_t group, int col) const {
    const Buckets& buckets = forward.buckets;
    const int64_t side = group & forward.side_bits;
    const int64_t begin = (group >> forward.side_bits) * group_size;
    const int64_t end =
        begin + group_size < buckets.positions ? begin + group_size : buckets.positions;
    for (int bucket = buckets.first; bucket < buckets.first + buckets.count; ++bucket) {
      const int weight_row = forward.WeightRow(bucket, side);
      const Lane weight = Lane::Load(forward.weights.FloatRow(weight_row) + col);
      Lane weight_gradient = 0.0F;
      float bias_gradient = 0;
      bool is_used = false;
      for (int64_t position = begin; position < end; ++position) {
        if (buckets.of_position[position] != bucket) continue;
        is_used = true;
        const int64_t row = (position << forward.side_bits) + side;
        const float gradient = output_gradients[position];
        weight_gradient = weight_gradient + forward.in.Forward<Lane>(row, col) * gradient;
        bias_gradient += gradient;
        forward.in.Backward(row, col, weight * gradient);
      }
      if (!is_used) continue;
      weight_gradient.AddTo(weight_gradients.FloatRow(weight_row) + col);
      if (col == 0 && side == 0)
        typename Lane::Single(bias_gradient).AddTo(bias_gradients + bucket);
    }
  }
};

}  // namespace hone::nnue
