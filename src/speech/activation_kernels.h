#pragma once

// Activations, with the statistics that Kaldi keeps of them and its self-repair.

#include "compute/team_row.h"
#include "speech/statistics_rows.h"
#include "speech/step_key.h"

namespace hone::speech {

// Slope and Push take the function's value. Push is the way in which self-repair moves a unit that
// is too seldom active or too flat.
struct Rectifier {
  static constexpr float kLowestSlope = 0.05F;
  static constexpr float kHighestSlope = 0.95F;

  // Unlike Max, it keeps a NaN.
  template <class Lane>
  HONE_INLINE static Lane Value(const Lane& x) {
    return Select(x < 0.0F, Lane(0.0F), x);
  }
  template <class Lane>
  HONE_INLINE static Lane Slope(const Lane& y) {
    return Select(y > 0.0F, Lane(1.0F), Lane(0.0F));
  }
  template <class Lane>
  HONE_INLINE static Lane Push(const Lane& /*y*/) {
    return 1.0F;
  }
};

struct Sigmoid {
  static constexpr float kLowestSlope = 0.05F;
  static constexpr float kHighestSlope = 1;

  template <class Lane>
  HONE_INLINE static Lane Value(const Lane& x) {
    return Lane(1.0F) / (Exp(-Clamp(x, -80, 80)) + 1.0F) + x * 0.0F;
  }
  template <class Lane>
  HONE_INLINE static Lane Slope(const Lane& y) {
    return y * (Lane(1.0F) - y);
  }
  template <class Lane>
  HONE_INLINE static Lane Push(const Lane& y) {
    return Lane(1.0F) - y * 2.0F;
  }
};

struct Tanh {
  static constexpr float kLowestSlope = 0.2F;
  static constexpr float kHighestSlope = 1;

  template <class Lane>
  HONE_INLINE static Lane Value(const Lane& x) {
    return Sigmoid::Value(x * 2.0F) * 2.0F - 1.0F;
  }
  template <class Lane>
  HONE_INLINE static Lane Slope(const Lane& y) {
    return Lane(1.0F) - y * y;
  }
  template <class Lane>
  HONE_INLINE static Lane Push(const Lane& y) {
    return -y;
  }
};

template <class Function>
struct ActivateAloneOp {
  Matrix input;
  Matrix output;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    output.Store(row, col, Function::Value(input.Load<Lane>(row, col)));
  }
};

// Also sums the values, their squares and the slopes.
template <class Function>
struct ActivateOp {
  Matrix input;
  Matrix output;

  template <class Lane>
  HONE_INLINE Terms<Lane, 3> At(int64_t row, int col) const {
    const Lane value = Function::Value(input.Load<Lane>(row, col));
    output.Store(row, col, value);
    return {{value, value * value, Function::Slope(value)}};
  }
};

// Sums the input's gradient, and the squares of the output's.
template <class Function>
struct ActivateBackwardOp {
  Matrix output;
  Matrix output_gradient;
  const float* repair;
  Matrix input_gradient;

  template <class Lane>
  HONE_INLINE Terms<Lane, 2> At(int64_t row, int col) const {
    const Lane value = output.Load<Lane>(row, col);
    const Lane given = output_gradient.Load<Lane>(row, col);
    const Lane gradient =
        given * Function::Slope(value) - Lane::Load(repair + col) * Function::Push(value);
    input_gradient.Store(row, col, gradient);
    return {{gradient, given * given}};
  }
};

// Decides for each unit how strongly it is pushed in this step.
struct PlanRepairOp {
  Matrix statistics;
  // May be empty.
  Matrix new_statistics;
  const StepKey* step;
  int node;
  int block_dim;
  float lowest_slope;
  float highest_slope;
  float scale;
  float* repair;

  HONE_INLINE void operator()(int64_t col) const {
    float count = 0;
    float slopes = 0;
    for (int64_t twin = col % block_dim; twin < statistics.cols; twin += block_dim) {
      count += statistics.FloatRow(ActivationRows::kCount)[twin];
      slopes += statistics.FloatRow(ActivationRows::kDerivatives)[twin];
    }
    // Kaldi repairs in half of the steps, twice as strongly.
    const bool acts = count > 0 && step->random.Fork(node).Bits(0) % 2 == 0;
    const float way = slopes <= lowest_slope * count ? 1 : slopes > highest_slope * count ? -1 : 0;
    repair[col] = acts ? 2 * scale * way : 0;
    // All ranks decide alike, so only one of them counts.
    if (!acts || !new_statistics || col >= block_dim || step->first_sequence > 0) return;
    new_statistics.FloatRow(ActivationRows::kRepaired)[col] += way * way;
    new_statistics.FloatRow(ActivationRows::kProcessed)[col] += 1;
  }
};

struct SoftmaxOp {
  Matrix input;
  Matrix output;
  bool logarithm;
  bool in_lanes;

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t row) const {
    const TeamRow<Lane, Team> columns = {team, input.cols, in_lanes};
    const float log_total = columns.LogSumExp(input, row);
    columns.ForEach([&]<class L>(int col) HONE_LAMBDA {
      const L log_share = input.Load<L>(row, col) - log_total;
      output.Store(row, col, logarithm ? log_share : Exp(log_share) + log_total * 0.0F);
    });
    return 0;
  }
};

struct SoftmaxBackwardOp {
  Matrix output;
  Matrix output_gradient;
  Matrix input_gradient;
  bool logarithm;
  bool in_lanes;

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t row) const {
    const TeamRow<Lane, Team> columns = {team, output.cols, in_lanes};
    const auto log_gradient = [&]<class L>(int col) HONE_LAMBDA {
      const L given = output_gradient.Load<L>(row, col);
      return logarithm ? given : given * output.Load<L>(row, col);
    };
    const float total = columns.SumOf(log_gradient);
    columns.ForEach([&]<class L>(int col) HONE_LAMBDA {
      const L value = output.Load<L>(row, col);
      const L share = logarithm ? Exp(value) : value;
      input_gradient.Store(row, col, log_gradient.template operator()<L>(col) - share * total);
    });
    return 0;
  }
};

}  // namespace hone::speech
