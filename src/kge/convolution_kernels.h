#pragma once

// ConvE, apart from its matrix products.

#include "kge/embedding.h"
#include "kge/scorer.h"

namespace hone::kge {

// Each query's subject above its relation. Column 0 of both is not a pixel.
struct Images {
  ConvolutionShape shape;
  Matrix subjects;
  Matrix relations;

  HONE_INLINE float& Pixel(int64_t query, int y, int x) const {
    const int upper_lines = shape.image_side / 2;
    float* const row = (y < upper_lines ? subjects : relations).FloatRow(query);
    return row[1 + y % upper_lines * shape.image_side + x];
  }
};

// Writes the pixels under each position of a filter as one row, so that a product convolves.
struct UnfoldOp : Images {
  Matrix patches;

  HONE_INLINE void operator()(int64_t patch) const {
    constexpr int kSide = ConvolutionShape::kFilterSide;
    const int64_t query = patch / shape.positions();
    const int position = static_cast<int>(patch % shape.positions());
    const int y = position / shape.output_side();
    const int x = position % shape.output_side();
    for (int tap = 0; tap < ConvolutionShape::kTaps; ++tap) {
      patches.FloatRow(patch)[tap] = Pixel(query, y + tap / kSide, x + tap % kSide);
    }
  }
};

// Its backward pass, a pixel at a time.
struct FoldOp : Images {
  Matrix patches;

  HONE_INLINE void operator()(int64_t index) const {
    constexpr int kSide = ConvolutionShape::kFilterSide;
    const int pixels = shape.image_side * shape.image_side;
    const int64_t query = index / pixels;
    const int y = static_cast<int>(index % pixels) / shape.image_side;
    const int x = static_cast<int>(index % pixels) % shape.image_side;
    const int side = shape.output_side();
    float sum = 0;
    for (int tap = 0; tap < ConvolutionShape::kTaps; ++tap) {
      const int top = y - tap / kSide;
      const int left = x - tap % kSide;
      if (top < 0 || top >= side || left < 0 || left >= side) continue;
      sum += patches.FloatRow(query * shape.positions() + top * side + left)[tap];
    }
    Pixel(query, y, x) = sum;
    if (y + x == 0) subjects.FloatRow(query)[0] = relations.FloatRow(query)[0] = 0;
  }
};

// A vector is 1, which picks the candidate's bias, followed by the hidden layer.
struct PrependOneOp {
  Matrix hidden;
  Matrix vectors;
  bool backward;

  HONE_INLINE void operator()(int64_t row) const {
    float* const inner = hidden.FloatRow(row);
    float* const outer = vectors.FloatRow(row);
    if (backward) {
      for (int col = 0; col < hidden.cols; ++col) inner[col] = outer[1 + col];
    } else {
      outer[0] = 1;
      for (int col = 0; col < hidden.cols; ++col) outer[1 + col] = inner[col];
    }
  }
};

// What follows a product: bias, dropout, batch normalisation of each column, ReLU, dropout.
struct Normalization {
  // The rows of `statistics`.
  enum Statistic { kMean, kInverseDeviation, kSum, kSquares, kSlopes, kWeightedSlopes, kCount };
  static constexpr float kEpsilon = 1e-5F;
  static constexpr float kMomentum = 0.1F;

  QueryBlock block;
  uint32_t rows_per_query;
  Matrix products;
  Table bias;
  Dropout before;
  Dropout after;
  Matrix statistics;
  // The results; then their gradients; then the gradients of the products.
  Matrix out;

  HONE_INLINE int64_t RealRows() const { return block.RealRows() * rows_per_query; }

  // All rows of a query share a mask, so that a convolution loses whole channels.
  template <class Lane>
  HONE_INLINE Lane Kept(const Dropout& dropout, int use, int64_t row, int col) const {
    if (dropout.rate == 0) return 1.0F;
    return dropout.Factor<Lane>(use, block.Id(row / rows_per_query), col);
  }
  template <class Lane>
  HONE_INLINE Lane Input(int64_t row, int col) const {
    const Lane shift = bias.weights ? bias.weights.Load<Lane>(0, col) : Lane(0.0F);
    return (products.Load<Lane>(row, col) + shift) *
           Kept<Lane>(before, Dropout::kProjection, row, col);
  }
  template <class Lane>
  HONE_INLINE Lane Normalized(int64_t row, int col) const {
    return (Input<Lane>(row, col) - statistics.Load<Lane>(kMean, col)) *
           statistics.Load<Lane>(kInverseDeviation, col);
  }
  // The gradient of the normalised value.
  template <class Lane>
  HONE_INLINE Lane Slope(const Lane& normalized, int64_t row, int col) const {
    const Lane slope = out.Load<Lane>(row, col) * Kept<Lane>(after, Dropout::kChannels, row, col);
    return Select(normalized > 0.0F, slope, Lane(0.0F));
  }
};

// Sums down the columns go by chunks of rows, which are summed in registers.
inline constexpr int kChunkRows = 64;

// Adds to kSum, to kSquares, or to kSlopes and kWeightedSlopes.
struct ColumnSumsOp : Normalization {
  Statistic wanted;

  template <class Lane>
  HONE_INLINE void At(int64_t chunk, int col) const {
    const int64_t real = RealRows();
    const int64_t begin = chunk * kChunkRows;
    if (begin >= real) return;
    const int64_t end = begin + kChunkRows < real ? begin + kChunkRows : real;
    const Lane mean = wanted == kSquares
                          ? statistics.Load<Lane>(kSum, col) / static_cast<float>(real)
                          : Lane(0.0F);
    Lane sum = 0.0F;
    Lane weighted = 0.0F;
    for (int64_t row = begin; row < end; ++row) {
      if (wanted == kSlopes) {
        const Lane normalized = Normalized<Lane>(row, col);
        const Lane slope = Slope(normalized, row, col);
        sum = sum + slope;
        weighted = weighted + slope * normalized;
      } else {
        const Lane value = Input<Lane>(row, col) - mean;
        sum = sum + (wanted == kSquares ? value * value : value);
      }
    }
    sum.AddTo(statistics.FloatRow(wanted) + col);
    if (wanted == kSlopes) weighted.AddTo(statistics.FloatRow(kWeightedSlopes) + col);
  }
};

// Sets kMean and kInverseDeviation of a column. Training also moves the running statistics.
struct SettleStatisticsOp : Normalization {
  bool training;
  float* running_mean;
  float* running_variance;

  HONE_INLINE void operator()(int64_t col) const {
    float mean = running_mean[col];
    float variance = running_variance[col];
    const auto count = static_cast<float>(RealRows());
    if (training && count > 0) {
      const float squares = statistics.FloatRow(kSquares)[col];
      mean = statistics.FloatRow(kSum)[col] / count;
      variance = squares / count;
      running_mean[col] += kMomentum * (mean - running_mean[col]);
      if (count > 1) {
        running_variance[col] += kMomentum * (squares / (count - 1) - running_variance[col]);
      }
    }
    statistics.FloatRow(kMean)[col] = mean;
    statistics.FloatRow(kInverseDeviation)[col] = 1 / sqrtf(variance + kEpsilon);
  }
};

struct NormalizeOp : Normalization {
  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    if (row >= RealRows()) return out.Store(row, col, Lane(0.0F));
    const Lane normalized = Normalized<Lane>(row, col);
    const Lane rectified = Select(normalized < 0.0F, Lane(0.0F), normalized);
    out.Store(row, col, rectified * Kept<Lane>(after, Dropout::kChannels, row, col));
  }
};

// The gradients of padding rows are zero already, and stay so.
struct NormalizeBackwardOp : Normalization {
  template <class Lane>
  HONE_INLINE void At(int64_t chunk, int col) const {
    const int64_t real = RealRows();
    const float share = 1 / static_cast<float>(real);
    Lane sum = 0.0F;
    for (int64_t row = chunk * kChunkRows; row < (chunk + 1) * kChunkRows && row < real; ++row) {
      const Lane normalized = Normalized<Lane>(row, col);
      const Lane through_statistics = statistics.Load<Lane>(kSlopes, col) +
                                      normalized * statistics.Load<Lane>(kWeightedSlopes, col);
      const Lane gradient = (Slope(normalized, row, col) - through_statistics * share) *
                            statistics.Load<Lane>(kInverseDeviation, col) *
                            Kept<Lane>(before, Dropout::kProjection, row, col);
      out.Store(row, col, gradient);
      sum = sum + gradient;
    }
    if (bias.gradients) sum.AddTo(bias.gradients.FloatRow(0) + col);
  }
};

}  // namespace hone::kge
