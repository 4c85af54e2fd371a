#include "speech/cpu/three_taps.h"

#include "base/round_up.h"
#include "base/threads.h"
#include "compute/cpu/map.h"
#include "compute/cpu/product.h"
#include "nnet/winograd.h"

namespace hone::speech {
namespace {

using winograd::kPointSide;
using winograd::kTileSide;

constexpr int kTaps = 3;
constexpr int kLastPoint = kPointSide - 1;
// Rows of points start on a cache line, whatever the layer's width.
constexpr int kLineFloats = 16;
// Below these, the transforms cost more than the products that they save.
constexpr int kNarrowest = 64;
constexpr int kFewestPointRows = 96;
constexpr double kLargestShareOfProducts = 0.7;

constexpr auto kToOutput = winograd::Transpose(winograd::kFromOutputTile);

// A tile's first two inputs are also the last two of the tile before, so their gradient comes from
// twelve points: its own, then that tile's.
constexpr auto kToInputGradient = [] {
  winograd::Table<kTileSide, 2 * kPointSide> table = {};
  for (int point = 0; point < kPointSide; ++point) {
    for (int frame = 0; frame < kTileSide + 2; ++frame) {
      table.at[frame % kTileSide][point + frame / kTileSide * kPointSide] =
          winograd::kFromInputTile.at[point][frame];
    }
  }
  return table;
}();

// A tile is four rows that lie `shift` apart. Each of these views gives, for the tile of one row of
// points, the address of a member, or null for one that is absent.
struct TileRows {
  Matrix matrix;
  uint32_t shift;

  HONE_INLINE float* Member(int64_t tile, int member) const {
    const int64_t group = static_cast<uint32_t>(tile) / shift;
    const int64_t row = tile + (group * (kTileSide - 1) + member) * shift;
    return row < matrix.rows ? matrix.FloatRow(row) : nullptr;
  }
};

struct PointRows {
  Matrix points;
  int64_t rows;
  int64_t last_point_rows = rows;
  // From a tile to the one before it in time.
  int64_t shift = 0;

  HONE_INLINE float* Member(int64_t tile, int member) const {
    const int64_t row = member < kPointSide ? tile : tile - shift;
    const int point = member % kPointSide;
    const int64_t end = point == kLastPoint ? last_point_rows : rows;
    return row >= 0 && row < end ? points.FloatRow(point * rows + row) : nullptr;
  }
};

struct TapColumns {
  Matrix weights;

  HONE_INLINE float* Member(int64_t output, int tap) const {
    return weights.FloatRow(output) + tap * (weights.cols / kTaps);
  }
};

// One tile, whose members' addresses are known.
template <const auto& kTable>
struct TransformOp {
  const float* from[kTable.kInputs];
  float* to[kTable.kOutputs];
  const float* bias;
  bool adds;

  template <class Lane>
  HONE_INLINE void At(int64_t /*row*/, int col) const {
    winograd::TransformLine<kTable, Lane>(
        [&](int in) HONE_LAMBDA { return from[in] ? Lane::Load(from[in] + col) : Lane(0.0F); },
        [&](int out, const Lane& value) HONE_LAMBDA {
          if (to[out] == nullptr) return;
          const float* base = adds ? to[out] : bias;
          (base ? value + Lane::Load(base + col) : value).Store(to[out] + col);
        });
  }
};

template <const auto& kTable, class From, class To>
void Transform(Extent tiles, const From& from, const To& to, Write write = Write::kAssign,
               const float* bias = nullptr) {
  const int64_t per_task = cpu::RowsPerTask({tiles.rows, tiles.cols * kTileSide});
  cpu::RunTasks(DivideUp(tiles.rows, per_task), [&](int64_t task) {
    cpu::Vectorized([&]<class Lane>() {
      TransformOp<kTable> op = {{}, {}, bias, write == Write::kAdd};
      for (int64_t tile = task * per_task; tile < std::min(tiles.rows, (task + 1) * per_task);
           ++tile) {
        for (int in = 0; in < kTable.kInputs; ++in) op.from[in] = from.Member(tile, in);
        for (int out = 0; out < kTable.kOutputs; ++out) op.to[out] = to.Member(tile, out);
        cpu::VisitRow<Lane>(op, tile, 0, tiles.cols);
      }
    });
  });
}

int64_t TilesFor(int64_t rows, int64_t shift) {
  return rows / (kTileSide * shift) * shift + std::min(shift, rows % (kTileSide * shift));
}

int64_t WholeTilesFor(int64_t rows, int64_t shift) {
  return TilesFor(std::max<int64_t>(rows - (kTileSide - 1) * shift, 0), shift);
}

Matrix Point(const Matrix& points, int point) {
  return points.Rows(point * (points.rows / kPointSide), points.rows / kPointSide);
}

}  // namespace

std::optional<ThreeTaps> ThreeTaps::Of(Device& device, std::span<const Matrix> inputs,
                                       const Matrix& weights, Buffer<float>& scratch) {
  if (device.is_gpu() || inputs.size() != kTaps) return {};
  const Matrix& first = inputs.front();
  const int64_t shift = (inputs[1].FloatRow(0) - first.FloatRow(0)) / first.stride;
  // Taps that overlap are surely views of one matrix.
  if (shift <= 0 || shift >= first.rows) return {};
  for (int tap = 1; tap < kTaps; ++tap) {
    const Matrix& other = inputs[tap];
    const bool alike = other.cols == first.cols && other.stride == first.stride;
    if (!alike || other.FloatRow(0) != first.FloatRow(tap * shift)) return {};
  }
  // A tile of one output would take five products in place of three.
  const int64_t rest = first.rows % (kTileSide * shift);
  const int64_t rows = first.rows - (rest <= shift ? rest : 0);
  const int64_t tiles = TilesFor(rows, shift);
  const int64_t products = tiles * kLastPoint + WholeTilesFor(rows, shift);
  if (std::min<int64_t>(first.cols, weights.rows) < kNarrowest || tiles < kFewestPointRows ||
      products > kLargestShareOfProducts * kTaps * rows) {
    return {};
  }
  return ThreeTaps(device, first.Rows(0, rows), shift, weights, scratch);
}

ThreeTaps::ThreeTaps(Device& device, const Matrix& first_tap, int64_t shift, const Matrix& weights,
                     Buffer<float>& scratch)
    : device_(device),
      input_(first_tap.Rows(0, first_tap.rows + (kTaps - 1) * shift)),
      shift_(shift),
      weights_(weights),
      point_rows_(TilesFor(first_tap.rows, shift)),
      whole_tiles_(WholeTilesFor(first_tap.rows, shift)) {
  const int inputs = input_.cols;
  const int outputs = weights.rows;
  const size_t size = kPointSide * ((outputs + point_rows_) * RoundUp(inputs, kLineFloats) +
                                    point_rows_ * RoundUp(outputs, kLineFloats));
  if (scratch.size() < size) scratch = Buffer<float>(device, size * 9 / 8);
  float* next = scratch.data();
  const auto take = [&](int64_t rows, int cols) {
    const Matrix padded = Matrix::Of(next, kPointSide * rows, RoundUp(cols, kLineFloats));
    next = padded.FloatRow(padded.rows);
    return padded.Cols(0, cols);
  };
  weight_points_ = take(outputs, inputs);
  input_points_ = take(point_rows_, inputs);
  output_points_ = take(point_rows_, outputs);
}

Matrix ThreeTaps::UsedPoint(const Matrix& points, int point) const {
  return Point(points, point).Rows(0, point == kLastPoint ? whole_tiles_ : point_rows_);
}

// One loop over all points, since each alone has too few squares to share out evenly.
void ThreeTaps::MultiplyPoints(const Matrix& from, bool transposed, const Matrix& to) const {
  constexpr int kSide = cpu::kProductTaskSide;
  const int64_t across = DivideUp(to.cols, kSide);
  const int64_t squares = DivideUp(point_rows_, kSide) * across;
  cpu::RunTasks(kPointSide * squares, [&](int64_t task) {
    const int point = task / squares;
    const int64_t row = task % squares / across * kSide;
    const int64_t col = task % across * kSide;
    const Matrix product = UsedPoint(to, point);
    if (row >= product.rows) return;
    device_.Multiply(cpu::RowsOf(UsedPoint(from, point), row, kSide),
                     cpu::ColsOf({Point(weight_points_, point), transposed}, col, kSide),
                     cpu::ColsOf(cpu::RowsOf(product, row, kSide), col, kSide).matrix,
                     Write::kAssign);
  });
}

void ThreeTaps::TransformWeights() const {
  Transform<winograd::kFromKernel>({weights_.rows, input_.cols}, TapColumns{weights_},
                                   PointRows{weight_points_, weights_.rows});
}

void ThreeTaps::TransformInput() const {
  Transform<winograd::kFromInputTile>({point_rows_, input_.cols},
                                      TileRows{input_, uint32_t(shift_)},
                                      PointRows{input_points_, point_rows_, whole_tiles_});
}

void ThreeTaps::Forward(const Matrix& bias, const Matrix& output) const {
  TransformWeights();
  TransformInput();
  MultiplyPoints(input_points_, true, output_points_);
  Transform<kToOutput>(
      {point_rows_, output.cols}, PointRows{output_points_, point_rows_, whole_tiles_},
      TileRows{output.Rows(0, rows()), uint32_t(shift_)}, Write::kAssign, bias.FloatRow(0));
}

void ThreeTaps::Backward(const Matrix& output_gradient, const Matrix& weights_gradient,
                         const Matrix& input_gradient) const {
  Transform<winograd::kFromOutputTile>({point_rows_, output_gradient.cols},
                                       TileRows{output_gradient.Rows(0, rows()), uint32_t(shift_)},
                                       PointRows{output_points_, point_rows_, whole_tiles_});
  if (weights_gradient) {
    TransformInput();
    // Each product may be a single tile, and so the work of one thread.
    ParallelFor(kPointSide, [&](int64_t point) {
      device_.Multiply(Transposed(UsedPoint(output_points_, point)),
                       UsedPoint(input_points_, point), Point(weight_points_, point),
                       Write::kAssign);
    });
    Transform<winograd::kToKernelGradient>({weights_.rows, input_.cols},
                                           PointRows{weight_points_, weights_.rows},
                                           TapColumns{weights_gradient});
  }
  if (!input_gradient) return;
  TransformWeights();
  MultiplyPoints(output_points_, false, input_points_);
  Transform<kToInputGradient>({TilesFor(input_.rows, shift_), input_.cols},
                              PointRows{input_points_, point_rows_, whole_tiles_, shift_},
                              TileRows{input_gradient.Rows(0, input_.rows), uint32_t(shift_)},
                              Write::kAdd);
}

}  // namespace hone::speech
