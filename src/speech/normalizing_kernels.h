#pragma once

// Batch norm, which scales columns, and NormalizeComponent, which scales rows.

#include "compute/team_row.h"
#include "speech/statistics_rows.h"

namespace hone::speech {

// The rows of a batch norm's own small matrix.
struct NormRows {
  enum : int { kMean, kScale, kGradientMean, kGradientSlope, kRows };
};

// Finds a column's mean and scale from a minibatch's MomentsOp, or else from the stored sums.
struct FitBatchNormOp {
  const double* moments;
  double rows;
  Matrix stored;
  float epsilon;
  float target_rms;
  Matrix norm;

  HONE_INLINE void operator()(int64_t col) const {
    const bool own = moments != nullptr;
    const double count = own ? rows : stored.FloatRow(BatchNormRows::kCount)[col];
    const double sum = own ? moments[col] : stored.FloatRow(BatchNormRows::kSum)[col];
    const double squares =
        own ? moments[norm.cols + col] : stored.FloatRow(BatchNormRows::kSquares)[col];
    // A model that has seen no data yet passes its input on.
    const double mean = count > 0 ? sum / count : 0;
    const double variance = count > 0 ? squares / count - mean * mean : 1;
    norm.FloatRow(NormRows::kMean)[col] = mean;
    norm.FloatRow(NormRows::kScale)[col] =
        target_rms / sqrt((variance < 0 ? 0 : variance) + epsilon);
  }
};

struct BatchNormOp {
  Matrix input;
  Matrix norm;
  Matrix output;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const Lane centred = input.Load<Lane>(row, col) - norm.Load<Lane>(NormRows::kMean, col);
    output.Store(row, col, centred * norm.Load<Lane>(NormRows::kScale, col));
  }
};

// Sums the output's gradient, and its product with the output.
struct BatchNormGradientSumsOp {
  Matrix output;
  Matrix output_gradient;

  template <class Lane>
  HONE_INLINE Terms<Lane, 2> At(int64_t row, int col) const {
    const Lane gradient = output_gradient.Load<Lane>(row, col);
    return {{gradient, gradient * output.Load<Lane>(row, col)}};
  }
};

// Turns those sums into what is lost by way of the minibatch's statistics.
struct FitBatchNormGradientOp {
  const double* sums;
  double rows;
  float target_rms;
  Matrix norm;

  HONE_INLINE void operator()(int64_t col) const {
    norm.FloatRow(NormRows::kGradientMean)[col] = sums[col] / rows;
    norm.FloatRow(NormRows::kGradientSlope)[col] =
        sums[norm.cols + col] / (rows * target_rms * target_rms);
  }
};

struct BatchNormBackwardOp {
  // Empty with stored statistics.
  Matrix output;
  Matrix output_gradient;
  Matrix norm;
  Matrix input_gradient;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    Lane gradient = output_gradient.Load<Lane>(row, col);
    if (output) {
      gradient = gradient - norm.Load<Lane>(NormRows::kGradientMean, col) -
                 output.Load<Lane>(row, col) * norm.Load<Lane>(NormRows::kGradientSlope, col);
    }
    input_gradient.Store(row, col, gradient * norm.Load<Lane>(NormRows::kScale, col));
  }
};

// What NormalizeComponent does to one row.
struct RowNorm {
  static constexpr float kLeastSquare = 0x1p-66F;

  template <class Columns>
  HONE_INLINE RowNorm(const Columns& columns, const Matrix& input, int64_t row, float target_rms)
      : squares(columns.SumOf([&]<class L>(int col) HONE_LAMBDA {
          const L value = input.Load<L>(row, col);
          return value * value;
        })) {
    const float relative = squares / (input.cols * target_rms * target_rms);
    floored = relative < kLeastSquare;
    scale = 1 / sqrtf(floored ? kLeastSquare : relative);
  }

  float squares;
  bool floored;
  float scale;
};

// An output that is one column wider than the input ends in the logarithm of the row's rms.
struct NormalizeOp {
  Matrix input;
  Matrix output;
  float target_rms;
  bool in_lanes;

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t row) const {
    const TeamRow<Lane, Team> columns = {team, input.cols, in_lanes};
    const float scale = RowNorm(columns, input, row, target_rms).scale;
    columns.ForEach([&]<class L>(int col)
                        HONE_LAMBDA { output.Store(row, col, input.Load<L>(row, col) * scale); });
    if (output.cols > input.cols && team.rank() == 0) {
      output.FloatRow(row)[input.cols] = logf(target_rms / scale);
    }
    return 0;
  }
};

struct NormalizeBackwardOp {
  Matrix input;
  Matrix output_gradient;
  Matrix input_gradient;
  float target_rms;
  bool in_lanes;

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t row) const {
    const TeamRow<Lane, Team> columns = {team, input.cols, in_lanes};
    const RowNorm norm(columns, input, row, target_rms);
    const float along = columns.SumOf([&]<class L>(int col) HONE_LAMBDA {
      return input.Load<L>(row, col) * output_gradient.Load<L>(row, col);
    });
    const float of_log =
        output_gradient.cols > input.cols ? output_gradient.FloatRow(row)[input.cols] : 0;
    const float slope = norm.floored ? 0 : (of_log - norm.scale * along) / norm.squares;
    columns.ForEach([&]<class L>(int col) HONE_LAMBDA {
      input_gradient.Store(
          row, col,
          output_gradient.Load<L>(row, col) * norm.scale + input.Load<L>(row, col) * slope);
    });
    return 0;
  }
};

}  // namespace hone::speech
