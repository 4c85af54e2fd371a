#pragma once

// Batch norm and the ReLU after it. Between its sums and its passes over the batch, a norm is a few
// coefficients for each channel.

#include <cmath>

#include "compute/device.h"
#include "compute/lane.h"
#include "compute/matrix.h"
#include "optim/update_outcome.h"

namespace hone::policy {

// Unlike Max, it passes a NaN on to the loss.
template <class Lane>
HONE_INLINE Lane Relu(const Lane& value) {
  return Select(value < 0.0F, Lane(0.0F), value);
}

// All are zero in the padding, and so are the activations and gradients there.
struct Coefficients {
  enum Row : int { kScale, kShift, kMean, kInverseDeviation, kSlope, kOffset, kRows };

  float* data;
  int width;

  HONE_INLINE float& At(Row row, int64_t col) const { return data[row * width + col]; }

  template <class Lane>
  HONE_INLINE Lane Load(Row row, int col) const {
    return Lane::Load(&At(row, col));
  }

  template <class Lane>
  HONE_INLINE Lane Normalised(const Lane& input, int col) const {
    return input * Load<Lane>(kScale, col) + Load<Lane>(kShift, col);
  }

  template <class Lane>
  HONE_INLINE Lane ThroughRelu(const Lane& gradient, const Lane& input, int col) const {
    return Select(Normalised(input, col) > 0.0F, gradient, Lane(0.0F));
  }

  template <class Lane>
  HONE_INLINE Lane Activated(const Lane& input, int col) const {
    return Relu(Normalised(input, col));
  }

  // In these two, `gradient` is that of the activation.
  template <class Lane>
  HONE_INLINE Terms<Lane, 2> GradientTerms(const Lane& gradient, const Lane& input, int col) const {
    const Lane direct = ThroughRelu(gradient, input, col);
    return {{direct, direct * (input - Load<Lane>(kMean, col))}};
  }

  template <class Lane>
  HONE_INLINE Lane InputGradient(const Lane& gradient, const Lane& input, int col) const {
    const Lane direct = ThroughRelu(gradient, input, col);
    return direct * Load<Lane>(kScale, col) + input * Load<Lane>(kSlope, col) +
           Load<Lane>(kOffset, col);
  }
};

template <class Lane>
HONE_INLINE Terms<Lane, 2> MomentTerms(const Lane& input) {
  return {{input, input * input}};
}

// Two sums for each part of the batch and each channel.
struct PartSums {
  double* data;
  int parts;
  int width;
  double rows;

  // It leaves zeros for AddColumnSums.
  HONE_INLINE double Take(int sum, int64_t col) const {
    double total = 0;
    for (int64_t part = 0; part < parts; ++part) {
      double& own = data[(2 * part + sum) * width + col];
      total += own;
      own = 0;
    }
    return total;
  }
};

// A GPU's SumColumns without the clearing, which would be two more launches for every norm.
template <class Op>
void AddColumnSums(Device& device, Extent extent, const Op& op, double* sums);

// Loads from `sum`, after adding `addend` to it unless that is empty.
template <class Lane>
HONE_INLINE Lane AddAndLoad(const Matrix& sum, const Matrix& addend, int64_t row, int col) {
  Lane value = sum.Load<Lane>(row, col);
  if (addend) {
    value = value + addend.Load<Lane>(row, col);
    sum.Store(row, col, value);
  }
  return value;
}

struct MomentsOp {
  Matrix input;
  Matrix shortcut;

  template <class Lane>
  HONE_INLINE Terms<Lane, 2> At(int64_t row, int col) const {
    return MomentTerms(AddAndLoad<Lane>(input, shortcut, row, col));
  }
};

// It sets `mean` and `variance`, which is unbiased, from the moments; or else it reads them.
struct FitNormOp {
  PartSums moments;
  bool by_moments;
  float* mean;
  float* variance;
  const float* gamma;
  const float* beta;
  float epsilon;
  Coefficients norm;

  HONE_INLINE void operator()(int64_t col) const {
    double spread = variance[col];
    const double sum = moments.Take(0, col);
    const double squares = moments.Take(1, col);
    if (by_moments) {
      const double average = sum / moments.rows;
      spread = squares / moments.rows - average * average;
      if (spread < 0) spread = 0;
      mean[col] = average;
      variance[col] = spread * moments.rows / (moments.rows - 1);
    }
    const float inverse_deviation = 1 / sqrt(spread + epsilon);
    norm.At(norm.kMean, col) = mean[col];
    norm.At(norm.kInverseDeviation, col) = inverse_deviation;
    norm.At(norm.kScale, col) = gamma[col] * inverse_deviation;
    norm.At(norm.kShift, col) = beta[col] - mean[col] * gamma[col] * inverse_deviation;
  }
};

struct ActivateOp {
  Matrix input;
  Coefficients norm;
  Matrix output;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    output.Store(row, col, norm.Activated(input.Load<Lane>(row, col), col));
  }
};

struct GradientSumsOp {
  Matrix input;
  Coefficients norm;
  Matrix output_gradient;
  Matrix other_gradient;

  template <class Lane>
  HONE_INLINE Terms<Lane, 2> At(int64_t row, int col) const {
    const Lane value = input.Load<Lane>(row, col);
    return norm.GradientTerms(AddAndLoad<Lane>(output_gradient, other_gradient, row, col), value,
                              col);
  }
};

// What reaches an input by way of the batch's statistics is a linear function of that input.
struct FitNormGradientOp {
  PartSums sums;
  Coefficients norm;
  float* gamma_gradient;
  float* beta_gradient;

  HONE_INLINE void operator()(int64_t col) const {
    const double inverse_deviation = norm.At(norm.kInverseDeviation, col);
    const double of_beta = sums.Take(0, col);
    const double of_gamma = sums.Take(1, col) * inverse_deviation;
    beta_gradient[col] += of_beta;
    gamma_gradient[col] += of_gamma;
    const double share = -norm.At(norm.kScale, col) / sums.rows;
    const double slope = share * of_gamma * inverse_deviation;
    norm.At(norm.kSlope, col) = slope;
    norm.At(norm.kOffset, col) = share * of_beta - slope * norm.At(norm.kMean, col);
  }
};

// One of the two Fit operations, on sums that are still spread over the tiles of a fused
// convolution. `tiles` has two rows for each channel, and `sums` is the first part of PartSums.
template <class Fit>
struct FitAfterTilesOp {
  Matrix tiles;
  double* sums;
  Fit fit;

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t col) const {
    float own[2] = {};
    for (int tile = team.rank(); tile < tiles.cols; tile += team.size()) {
      own[0] += tiles.FloatRow(2 * col)[tile];
      own[1] += tiles.FloatRow(2 * col + 1)[tile];
    }
    const float first = team.Sum(own[0]);
    const float second = team.Sum(own[1]);
    if (team.rank() > 0) return 0;
    sums[col] = first;
    sums[fit.norm.width + col] = second;
    fit(col);
    return 0;
  }
};

struct NormBackwardOp {
  Matrix input;
  Coefficients norm;
  Matrix output_gradient;
  Matrix input_gradient;
  bool add;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const Lane value = input.Load<Lane>(row, col);
    Lane gradient = norm.InputGradient(output_gradient.Load<Lane>(row, col), value, col);
    if (add) gradient = gradient + input_gradient.Load<Lane>(row, col);
    input_gradient.Store(row, col, gradient);
  }
};

// `statistics` holds the means of all channels and then their variances. `sums` holds the sums of
// their values, those of their squares, and then the number of rows, all of which ranks can add up.
struct Pooling {
  float* statistics;
  double* sums;
  int64_t channels;
};

struct StatisticsToSumsOp {
  Pooling pool;
  double rows;

  HONE_INLINE void operator()(int64_t col) const {
    const double mean = pool.statistics[col];
    const double variance = pool.statistics[pool.channels + col];
    pool.sums[col] = rows * mean;
    pool.sums[pool.channels + col] = rows == 0 ? 0 : (rows - 1) * variance + rows * mean * mean;
    if (col == 0) pool.sums[2 * pool.channels] = rows;
  }
};

struct SumsToStatisticsOp {
  Pooling pool;

  HONE_INLINE void operator()(int64_t col) const {
    const double rows = pool.sums[2 * pool.channels];
    const double mean = pool.sums[col] / rows;
    const double spread = pool.sums[pool.channels + col] - rows * mean * mean;
    pool.statistics[col] = mean;
    pool.statistics[pool.channels + col] = spread < 0 ? 0 : spread / (rows - 1);
  }
};

struct MoveStatisticsOp {
  const float* of_batch;
  const int64_t* offsets;
  float* weights;
  const float* share;
  // May be null.
  const UpdateOutcome* outcome;

  HONE_INLINE void operator()(int64_t index) const {
    if (outcome != nullptr && outcome->skip) return;
    float& moving = weights[offsets[index]];
    moving = (1 - *share) * moving + *share * of_batch[index];
  }
};

}  // namespace hone::policy
