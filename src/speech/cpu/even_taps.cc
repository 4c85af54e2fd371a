#include "speech/cpu/even_taps.h"

#include <vector>

#include "base/threads.h"
#include "compute/cpu/product.h"
#include "speech/cpu/tile_transform.h"

namespace hone::speech {
namespace {

using winograd::kTileSide;

// The transforms of one element take as long as this many multiplications.
constexpr double kTransformCost = 24;
// With fewer, the transform of the weights costs more than the products save.
constexpr int kFewestTiles = 96;
// A narrow layer takes a band of tiles through both transforms and the products while it is in the
// core's cache. A wide one would wait for its weights in every band.
constexpr int64_t kBandTiles = 48;
constexpr int64_t kMostWeightsInBands = int64_t{160} * 160;
constexpr int kTransposedInputs = 32;

template <int kTaps>
constexpr auto kToOutput = winograd::Transpose(Filter<kTaps>::kFromOutput);
template <int kTaps>
constexpr auto kToWeightsGradient = winograd::Transpose(Filter<kTaps>::kFromWeights);

// A tile's first inputs are also the last of the tile before, so their gradient comes from its own
// points, then that tile's.
template <int kTaps>
constexpr auto kToInputGradient = [] {
  constexpr int kPoints = PointsFor(kTaps);
  winograd::Table<kTileSide, 2 * kPoints> table = {};
  for (int point = 0; point < kPoints; ++point) {
    for (int frame = 0; frame < kPoints; ++frame) {
      table.at[frame % kTileSide][point + frame / kTileSide * kPoints] =
          Filter<kTaps>::kFromInput.at[point][frame];
    }
  }
  return table;
}();

struct OwnAndEarlierPoints {
  Points points;
  int64_t shift;

  HONE_INLINE float* Member(int64_t tile, int member) const {
    return member < points.count() ? points.Member(tile, member)
                                   : points.Member(tile - shift, member - points.count());
  }
};

struct TapColumns {
  Matrix weights;
  int inputs;

  HONE_INLINE float* Member(int64_t output, int tap) const {
    return weights.FloatRow(output) + tap * inputs;
  }
};

// The points from some row on.
struct LaterPoints {
  Points points;
  int64_t first;

  HONE_INLINE float* Member(int64_t row, int point) const {
    return points.Member(first + row, point);
  }
};

int64_t TilesFor(int64_t rows, int64_t shift) {
  return rows / (kTileSide * shift) * shift + std::min(shift, rows % (kTileSide * shift));
}

int64_t WholeTilesFor(int64_t rows, int64_t shift) {
  return TilesFor(std::max<int64_t>(rows - (kTileSide - 1) * shift, 0), shift);
}

void Place(Device& device, Buffer<float>& memory, std::initializer_list<Points*> all) {
  size_t size = 0;
  for (const Points* points : all) size += points->floats();
  if (memory.size() < size) {
    size = std::max(size, memory.size() * 9 / 8);
    memory = {};
    memory = Buffer<float>(device, size);
  }
  for (float* next = memory.data(); Points * points : all) next = points->PlaceAt(next);
}

// For use within a task.
float* ThreadMemory(size_t floats) {
  struct alignas(64) Line {
    float values[16];
  };
  thread_local std::vector<Line> lines;
  if (lines.size() * 16 < floats) lines.resize(DivideUp(floats, 16));
  return lines.front().values;
}

}  // namespace

std::optional<EvenTaps> EvenTaps::Of(Device& device, std::span<const Matrix> inputs,
                                     const Matrix& weights, Buffer<float>& scratch) {
  const int taps = inputs.size();
  if (device.is_gpu() || (taps != 2 && taps != 3)) return {};
  const Matrix& first = inputs.front();
  const int64_t shift = (inputs[1].FloatRow(0) - first.FloatRow(0)) / first.stride;
  // Taps that overlap are surely views of one matrix.
  if (shift <= 0 || shift >= first.rows) return {};
  for (int tap = 1; tap < taps; ++tap) {
    const Matrix& other = inputs[tap];
    const bool alike = other.cols == first.cols && other.stride == first.stride;
    if (!alike || other.FloatRow(0) != first.FloatRow(tap * shift)) return {};
  }
  const double cost = 1 + kTransformCost / first.cols + kTransformCost / weights.rows;
  const auto gains = [&](int64_t rows) {
    const int64_t products =
        TilesFor(rows, shift) * (PointsFor(taps) - 1) + WholeTilesFor(rows, shift);
    return products * cost < taps * rows;
  };
  // Short last tiles take all points but one, which may be more than their plain products.
  const int64_t rest = first.rows % (kTileSide * shift);
  const int64_t rows = first.rows - (gains(rest) ? 0 : rest);
  if (TilesFor(rows, shift) < kFewestTiles || !gains(rows)) return {};
  return EvenTaps(device, taps, first.Rows(0, rows), shift, weights, scratch);
}

EvenTaps::EvenTaps(Device& device, int taps, const Matrix& first_tap, int64_t shift,
                   const Matrix& weights, Buffer<float>& scratch)
    : device_(device),
      taps_(taps),
      input_(first_tap.Rows(0, first_tap.rows + (taps - 1) * shift)),
      shift_(shift),
      weights_(weights),
      scratch_(scratch),
      tiles_(TilesFor(first_tap.rows, shift)),
      whole_tiles_(WholeTilesFor(first_tap.rows, shift)) {}

Points EvenTaps::TilePoints(int cols) const {
  return {PointsFor(taps_), tiles_, whole_tiles_, cols};
}

Points EvenTaps::WeightPoints(int rows, int cols) const {
  return {PointsFor(taps_), rows, rows, cols};
}

template <class Body>
void EvenTaps::WithTaps(const Body& body) const {
  taps_ == 2 ? body.template operator()<2>() : body.template operator()<3>();
}

// One loop over all points, since each alone has too few squares to share out evenly.
void EvenTaps::MultiplyPoints(const Points& from, const Points& weights, const Points& to) const {
  constexpr int kSide = cpu::kProductTaskSide;
  const int64_t across = DivideUp(to.extent().cols, kSide);
  const int64_t squares = DivideUp(to.extent().rows, kSide) * across;
  cpu::RunTasks(to.count() * squares, [&](int64_t task) {
    const int point = task / squares;
    const int64_t row = task % squares / across * kSide;
    const int64_t col = task % across * kSide;
    if (row >= to[point].rows) return;
    device_.Multiply(cpu::RowsOf(from[point], row, kSide), cpu::ColsOf(weights[point], col, kSide),
                     cpu::ColsOf(cpu::RowsOf(to[point], row, kSide), col, kSide).matrix,
                     Write::kAssign);
  });
}

void EvenTaps::TransformInput(int64_t first_tile, const Points& to) const {
  WithTaps([&]<int kTaps>() {
    Transform<Filter<kTaps>::kFromInput>(to.extent(), TileRows{input_, shift_, first_tile}, to);
  });
}

// The products would otherwise transpose all points, and do so again for each band.
void EvenTaps::TransposeAndTransformWeights(const Points& to) const {
  cpu::RunTasks(DivideUp(inputs(), kTransposedInputs), [&](int64_t task) {
    const int first = task * kTransposedInputs;
    const int count = std::min(kTransposedInputs, inputs() - first);
    const int64_t stride = to[0].stride;
    const Matrix taps = {ThreadMemory(taps_ * count * stride), taps_ * count, outputs(), stride};
    for (int tap = 0; tap < taps_; ++tap) {
      cpu::CopyTransposed(weights_.Cols(tap * inputs() + first, count),
                          taps.Rows(tap * count, count));
    }
    WithTaps([&]<int kTaps>() {
      Transform<Filter<kTaps>::kFromWeights>({count, outputs()}, TileRows{taps, count},
                                             LaterPoints{to, first});
    });
  });
}

void EvenTaps::ForwardTiles(int64_t first_tile, const Points& in, const Points& weights,
                            const Points& out, const Matrix& bias, const Matrix& output) const {
  TransformInput(first_tile, in);
  MultiplyPoints(in, weights, out);
  WithTaps([&]<int kTaps>() {
    Transform<kToOutput<kTaps>>(out.extent(), out,
                                TileRows{output.Rows(0, rows()), shift_, first_tile},
                                Write::kAssign, bias.FloatRow(0));
  });
}

void EvenTaps::Forward(const Matrix& bias, const Matrix& output, Buffer<float>* kept) const {
  Points weights = WeightPoints(inputs(), outputs());
  if (int64_t{inputs()} * outputs() > kMostWeightsInBands) {
    Points in = TilePoints(inputs());
    Points out = TilePoints(outputs());
    Place(device_, scratch_, {&weights, &in, &out});
    TransposeAndTransformWeights(weights);
    return ForwardTiles(0, in, weights, out, bias, output);
  }
  const bool known = kept != nullptr && kept->size() > 0;
  Place(device_, kept != nullptr ? *kept : scratch_, {&weights});
  if (!known) TransposeAndTransformWeights(weights);
  cpu::RunTasks(DivideUp(tiles_, kBandTiles), [&](int64_t band) {
    const int64_t first = band * kBandTiles;
    const int64_t tiles = std::min(kBandTiles, tiles_ - first);
    const int64_t whole = std::clamp<int64_t>(whole_tiles_ - first, 0, tiles);
    Points in(weights.count(), tiles, whole, inputs());
    Points out(weights.count(), tiles, whole, outputs());
    out.PlaceAt(in.PlaceAt(ThreadMemory(in.floats() + out.floats())));
    ForwardTiles(first, in, weights, out, bias, output);
  });
}

void EvenTaps::Backward(const Matrix& output_gradient, const Matrix& weights_gradient,
                        const Matrix& input_gradient) const {
  Points weights = WeightPoints(outputs(), inputs());
  Points in = TilePoints(inputs());
  Points out = TilePoints(outputs());
  Place(device_, scratch_, {&weights, &in, &out});
  WithTaps([&]<int kTaps>() {
    Transform<Filter<kTaps>::kFromOutput>(out.extent(),
                                          TileRows{output_gradient.Rows(0, rows()), shift_}, out);
    if (weights_gradient) {
      TransformInput(0, in);
      // Each product may be a single tile, and so the work of one thread.
      ParallelFor(in.count(), [&](int64_t point) {
        device_.Multiply(Transposed(out[point]), in[point], weights[point], Write::kAssign);
      });
      Transform<kToWeightsGradient<kTaps>>(weights.extent(), weights,
                                           TapColumns{weights_gradient, inputs()});
    }
    if (!input_gradient) return;
    Transform<Filter<kTaps>::kFromWeights>(weights.extent(), TapColumns{weights_, inputs()},
                                           weights);
    MultiplyPoints(out, weights, in);
    Transform<kToInputGradient<kTaps>>(
        {TilesFor(input_.rows, shift_), inputs()}, OwnAndEarlierPoints{in, shift_},
        TileRows{input_gradient.Rows(0, input_.rows), shift_}, Write::kAdd);
  });
}

}  // namespace hone::speech
