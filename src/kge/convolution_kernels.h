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
    return row[1 + (y < upper_lines ? y : y - upper_lines) * shape.image_side + x];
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
    float* const taps = patches.FloatRow(patch);
    HONE_UNROLL
    for (int line = 0; line < kSide; ++line) {
      const float* const pixels = &Pixel(query, y + line, x);
      HONE_UNROLL
      for (int i = 0; i < kSide; ++i) taps[line * kSide + i] = pixels[i];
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
    HONE_UNROLL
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

// Sums down the columns go by chunks of rows, which are summed in registers.
inline constexpr int kChunkRows = 64;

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

  // What all rows of a query share in some columns. So a convolution's dropout loses whole
  // channels.
  template <class Lane>
  struct Columns {
    Lane shift;
    Lane kept_before;
    Lane mean;
    Lane inverse_deviation;
    Lane kept_after;

    HONE_INLINE Lane Input(const Lane& product) const { return (product + shift) * kept_before; }
    HONE_INLINE Lane Normalized(const Lane& product) const {
      return (Input(product) - mean) * inverse_deviation;
    }
    // The gradient of the normalised value, given that of the result.
    HONE_INLINE Lane Slope(const Lane& normalized, const Lane& gradient) const {
      return Select(normalized > 0.0F, gradient * kept_after, Lane(0.0F));
    }
  };

  template <class Lane>
  HONE_INLINE Columns<Lane> ColumnsOf(int64_t query, int col) const {
    const int64_t id = block.Id(query);
    return {bias.weights ? bias.weights.Load<Lane>(0, col) : Lane(0.0F),
            before.Factor<Lane>(Dropout::kProjection, id, col), statistics.Load<Lane>(kMean, col),
            statistics.Load<Lane>(kInverseDeviation, col),
            after.Factor<Lane>(Dropout::kChannels, id, col)};
  }

  // Calls visit(columns, row) for the rows of a chunk that are not padding.
  template <class Lane, class Visitor>
  HONE_INLINE void VisitChunk(int64_t chunk, int col, const Visitor& visit) const {
    const int64_t real = RealRows();
    int64_t row = chunk * kChunkRows;
    const int64_t end = row + kChunkRows < real ? row + kChunkRows : real;
    for (int64_t query = row / rows_per_query; row < end; ++query) {
      const Columns<Lane> columns = ColumnsOf<Lane>(query, col);
      const int64_t next_query = (query + 1) * rows_per_query;
      for (; row < end && row < next_query; ++row) visit(columns, row);
    }
  }
};

// Adds to kSum, to kSquares, or to kSlopes and kWeightedSlopes.
struct ColumnSumsOp : Normalization {
  Statistic wanted;

  template <class Lane>
  HONE_INLINE void At(int64_t chunk, int col) const {
    const int64_t real = RealRows();
    if (chunk * kChunkRows >= real) return;
    const Lane mean = wanted == kSquares
                          ? statistics.Load<Lane>(kSum, col) / static_cast<float>(real)
                          : Lane(0.0F);
    Lane sum = 0.0F;
    Lane weighted = 0.0F;
    VisitChunk<Lane>(chunk, col, [&](const Columns<Lane>& columns, int64_t row) HONE_LAMBDA {
      const Lane product = products.Load<Lane>(row, col);
      if (wanted == kSlopes) {
        const Lane normalized = columns.Normalized(product);
        const Lane slope = columns.Slope(normalized, out.Load<Lane>(row, col));
        sum = sum + slope;
        weighted = weighted + slope * normalized;
      } else {
        const Lane value = columns.Input(product) - mean;
        sum = sum + (wanted == kSquares ? value * value : value);
      }
    });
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
    const Columns<Lane> columns = ColumnsOf<Lane>(row / rows_per_query, col);
    const Lane normalized = columns.Normalized(products.Load<Lane>(row, col));
    const Lane rectified = Select(normalized < 0.0F, Lane(0.0F), normalized);
    out.Store(row, col, rectified * columns.kept_after);
  }
};

// The gradients of padding rows are zero already, and stay so.
struct NormalizeBackwardOp : Normalization {
  template <class Lane>
  HONE_INLINE void At(int64_t chunk, int col) const {
    const float share = 1 / static_cast<float>(RealRows());
    const Lane slopes = statistics.Load<Lane>(kSlopes, col);
    const Lane weighted_slopes = statistics.Load<Lane>(kWeightedSlopes, col);
    Lane sum = 0.0F;
    VisitChunk<Lane>(chunk, col, [&](const Columns<Lane>& columns, int64_t row) HONE_LAMBDA {
      const Lane normalized = columns.Normalized(products.Load<Lane>(row, col));
      const Lane through_statistics = slopes + normalized * weighted_slopes;
      const Lane gradient =
          (columns.Slope(normalized, out.Load<Lane>(row, col)) - through_statistics * share) *
          columns.inverse_deviation * columns.kept_before;
      out.Store(row, col, gradient);
      sum = sum + gradient;
    });
    if (bias.gradients) sum.AddTo(bias.gradients.FloatRow(0) + col);
  }
};

}  // namespace hone::kge
