#pragma once

#include "compute/team_row.h"
#include "policy/norm_kernels.h"
#include "policy/outputs.h"

namespace hone::policy {

// Makes Outputs::bias.
struct SpreadBiasOp {
  // Finite, also when a temperature divides it.
  static constexpr float kNever = -1e30F;

  const float* of_planes;
  float* of_columns;

  HONE_INLINE void operator()(int64_t col) const {
    const int64_t plane = col % kLogitsPerSquare;
    of_columns[col] = plane < games::kPolicyPlanes ? of_planes[plane] : kNever;
  }
};

struct AddSumsOp {
  const double* sums;
  float* gradients;

  HONE_INLINE void operator()(int64_t index) const { gradients[index] += sums[index]; }
};

// A value head from the products of its hidden layer on.
struct ValueTail {
  Matrix products;
  const float* hidden_bias;
  const float* output_kernel;

  template <class Lane>
  HONE_INLINE Lane Hidden(int64_t position, int col) const {
    return Relu(products.Load<Lane>(position, col) + Lane::Load(hidden_bias + col));
  }
};

struct ValueOp {
  ValueTail tail;
  const float* output_bias;
  float* values;
  bool in_lanes;

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t position) const {
    const TeamRow<Lane, Team> units = {team, tail.products.cols, in_lanes};
    const float sum = units.SumOf([&]<class L>(int col) HONE_LAMBDA {
      return tail.Hidden<L>(position, col) * L::Load(tail.output_kernel + col);
    });
    if (team.rank() == 0) values[position] = tanhf(sum + *output_bias);
    return 0;
  }
};

// Replaces the products with their gradient. Its sums are the gradients of the hidden bias, of the
// output kernel and, in every column, of the output bias.
struct ValueBackwardOp {
  static constexpr int kSums = 3;

  ValueTail tail;
  const float* values;
  const float* value_gradients;

  template <class Lane>
  HONE_INLINE Terms<Lane, kSums> At(int64_t position, int col) const {
    const float of_output = value_gradients[position] * (1 - values[position] * values[position]);
    const Lane hidden = tail.Hidden<Lane>(position, col);
    const Lane of_product =
        Select(hidden > 0.0F, Lane::Load(tail.output_kernel + col) * of_output, Lane(0.0F));
    tail.products.Store(position, col, of_product);
    return {{of_product, hidden * of_output, of_output}};
  }
};

struct AddValueSumsOp {
  const double* sums;
  int width;
  float* hidden_bias;
  float* output_kernel;
  float* output_bias;

  HONE_INLINE void operator()(int64_t col) const {
    hidden_bias[col] += sums[col];
    output_kernel[col] += sums[width + col];
    if (col == 0) *output_bias += sums[2 * width];
  }
};

}  // namespace hone::policy
