#pragma once

#include "compute/lane.h"
#include "compute/matrix.h"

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

// A layer's outputs, seen through an activation. The backward pass overwrites them with their
// gradients.
struct Activated {
  Matrix values;
  Activation activation;
  // Pairwise products are multiplied by this.
  float scale = 1;

  HONE_INLINE int cols() const {
    return activation == Activation::kPairwise ? values.cols / 2 : values.cols;
  }

  template <class Lane>
  HONE_INLINE Lane Forward(int64_t row, int col) const {
    const Lane clipped = Clamp(values.Load<Lane>(row, col), 0, 1);
    if (activation == Activation::kCrelu) return clipped;
    if (activation == Activation::kScrelu) return clipped * clipped;
    return clipped * Clamp(values.Load<Lane>(row, col + cols()), 0, 1) * scale;
  }

  template <class Lane>
  HONE_INLINE void Backward(int64_t row, int col, const Lane& unlimited) const {
    const Lane gradient = FitInto(values, unlimited);
    const Lane value = values.Load<Lane>(row, col);
    if (activation == Activation::kPairwise) {
      const Lane partner = values.Load<Lane>(row, col + cols());
      const Lane scaled = gradient * scale;
      values.Store(row, col, ThroughClip(value, scaled * Clamp(partner, 0, 1)));
      values.Store(row, col + cols(), ThroughClip(partner, scaled * Clamp(value, 0, 1)));
    } else {
      const Lane slope = activation == Activation::kScrelu ? value * 2.0F : Lane(1.0F);
      values.Store(row, col, ThroughClip(value, gradient * slope));
    }
  }

  template <class Lane>
  HONE_INLINE static Lane ThroughClip(const Lane& value, const Lane& gradient) {
    return Select((value > 0.0F) & (value < 1.0F), gradient, Lane(0.0F));
  }
};

// Stockfish multiplies two values of at most 127 and shifts right by 7.
inline constexpr float kStockfishProductScale = 127.0F / 128;

struct ActivateOp {
  Activated in;
  Matrix out;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    out.Store(row, col, in.Forward<Lane>(row, col));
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

// After Stockfish's first dense layer each value goes on twice: squared and then clipped, so that
// negative values count, and only clipped.
struct SquareAndClipOp {
  Matrix in;
  Matrix out;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const Lane value = in.Load<Lane>(row, col);
    out.Store(row, col, Clamp(value * value * kStockfishProductScale, 0, 1));
    out.Store(row, col + in.cols, Clamp(value, 0, 1));
  }
};

struct SquareAndClipBackwardOp {
  Matrix in;
  Matrix out_gradients;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const Lane value = in.Load<Lane>(row, col);
    const Lane scaled = value * kStockfishProductScale;
    const Lane of_square = out_gradients.Load<Lane>(row, col) * scaled * 2.0F;
    const Lane of_value = out_gradients.Load<Lane>(row, col + in.cols);
    in.Store(row, col,
             Activated::ThroughClip(value * scaled, of_square) +
                 Activated::ThroughClip(value, of_value));
  }
};

}  // namespace hone::nnue
