#pragma once

#include "compute/matrix.h"
#include "games/sample.h"

namespace hone::policy {

// Activations have a row for each square of each position. Their channels are padded with zeros to
// whole vectors of either device.
inline constexpr int kChannelGroup = 16;

constexpr int Padded(int channels) {
  return (channels + kChannelGroup - 1) / kChannelGroup * kChannelGroup;
}

inline constexpr int kLogitsPerSquare = Padded(games::kPolicyPlanes);
inline constexpr int kLogitColumns = games::kSquares * kLogitsPerSquare;
inline constexpr int kValueHeads = 2;

HONE_INLINE int ColumnOfMove(int move) {
  return move % games::kSquares * kLogitsPerSquare + move / games::kSquares;
}

// What a network says about a batch, in device memory.
struct Outputs {
  // A row of kLogitColumns for each position, without the bias.
  Matrix products;
  // One such row. In the padding it is so low that a softmax gives it nothing.
  const float* bias;
  // A row for each value head.
  Matrix values;

  template <class Lane>
  HONE_INLINE Lane Logits(int64_t position, int col) const {
    return Lane::Load(products.FloatRow(position) + col) + Lane::Load(bias + col);
  }
};

// Of the loss, in the shapes of Outputs. Empty when only the loss is wanted.
struct OutputGradients {
  Matrix logits;
  Matrix values;
};

}  // namespace hone::policy
