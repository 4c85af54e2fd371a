#pragma once

#include "compute/lane.h"
#include "compute/matrix.h"
#include "nnue/grid.h"

namespace hone::nnue {

enum class Activation { kScrelu, kCrelu, kPairwise };

// Limits a gradient that goes into a 16-bit matrix, so that one outlier in billions of positions
// cannot become infinite. An activation's slope may still double it.
template <class Lane>
HONE_INLINE Lane FitInto(const Matrix& matrix, const Lane& gradient) {
  constexpr float kLimit = 32000;
  return Lane::kHasHalf && matrix.type == ElementType::kHalf ? Clamp(gradient, -kLimit, kLimit)
                                                             : gradient;
}

// Where values are clipped.
struct Range {
  float low = 0;
  float high = 1;

  template <class Lane>
  HONE_INLINE Lane Clip(const Lane& value) const {
    return Clamp(value, low, high);
  }

  template <class Lane>
  HONE_INLINE Lane Through(const Lane& value, const Lane& gradient) const {
    return Select((value > low) & (value < high), gradient, Lane(0.0F));
  }
};

// A layer's outputs, seen through an activation. The backward pass overwrites them with their
// gradients.
struct Activated {
  Matrix values;
  Activation activation;
  // Pairwise products are multiplied by this.
  float scale = 1;
  Range range = {};

  HONE_INLINE int cols() const {
    return activation == Activation::kPairwise ? values.cols / 2 : values.cols;
  }

  template <class Lane>
  HONE_INLINE Lane Forward(int64_t row, int col) const {
    const Lane clipped = range.Clip(values.Load<Lane>(row, col));
    if (activation == Activation::kCrelu) return clipped;
    if (activation == Activation::kScrelu) return clipped * clipped;
    return clipped * range.Clip(values.Load<Lane>(row, col + cols())) * scale;
  }

  template <class Lane>
  HONE_INLINE void Backward(int64_t row, int col, const Lane& unlimited) const {
    const Lane gradient = FitInto(values, unlimited);
    const Lane value = values.Load<Lane>(row, col);
    if (activation == Activation::kPairwise) {
      const Lane partner = values.Load<Lane>(row, col + cols());
      const Lane scaled = gradient * scale;
      values.Store(row, col, range.Through(value, scaled * range.Clip(partner)));
      values.Store(row, col + cols(), range.Through(partner, scaled * range.Clip(value)));
    } else {
      const Lane slope = activation == Activation::kScrelu ? value * 2.0F : Lane(1.0F);
      values.Store(row, col, range.Through(value, gradient * slope));
    }
  }
};

struct ActivateOp {
  Activated in;
  Grid grid;
  Matrix out;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    out.Store(row, col, grid.Down(in.Forward<Lane>(row, col)));
  }
};

struct ActivateBackwardOp {
  Activated in;
  Matrix out_gradients;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    in.Backward(row, col, out_gradients.Load<Lane>(row, col));
  }
};

// After a hidden layer of Stockfish each value goes on twice: squared, scaled and then clipped, so
// that negative values count, and only clipped.
struct SquareAndClipOp {
  Activated in;
  Grid grid;
  // One for each layer that reads the result. Either may be empty.
  Matrix outs[2];

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const Lane value = in.values.Load<Lane>(row, col);
    const Lane square = grid.Down(in.range.Clip(value * value * in.scale));
    const Lane plain = grid.Down(in.range.Clip(value));
    for (const Matrix& out : outs) {
      if (!out) continue;
      out.Store(row, col, square);
      out.Store(row, col + in.values.cols, plain);
    }
  }
};

struct SquareAndClipBackwardOp {
  Activated in;
  Matrix out_gradients[2];

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    Lane of_square = 0.0F;
    Lane of_plain = 0.0F;
    for (const Matrix& gradients : out_gradients) {
      if (!gradients) continue;
      of_square = of_square + gradients.Load<Lane>(row, col);
      of_plain = of_plain + gradients.Load<Lane>(row, col + in.values.cols);
    }
    const Lane value = in.values.Load<Lane>(row, col);
    const Lane scaled = value * in.scale;
    in.values.Store(row, col,
                    in.range.Through(value * scaled, of_square * scaled * 2.0F) +
                        in.range.Through(value, of_plain));
  }
};

}  // namespace hone::nnue
