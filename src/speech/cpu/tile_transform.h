#pragma once

// Winograd's transforms along time. Each reads and writes through views that give, for a tile, the
// address of a member, or null for one that is absent.

#include "base/round_up.h"
#include "compute/cpu/map.h"
#include "compute/device.h"
#include "nnet/winograd.h"

namespace hone::speech {

// Winograd's F(4, kTaps).
template <int kTaps>
struct Filter;

template <>
struct Filter<3> {
  static constexpr auto kFromInput = winograd::kFromInputTile;
  static constexpr auto kFromOutput = winograd::kFromOutputTile;
  static constexpr auto kFromWeights = winograd::kFromKernel;
};

// Its points are 0, 1, -1, 2 and infinity.
template <>
struct Filter<2> {
  static constexpr winograd::Table<5, 5> kFromInput = {{{2, -1, -2, 1, 0},
                                                        {0, -2, -1, 1, 0},
                                                        {0, 2, -3, 1, 0},
                                                        {0, -1, 0, 1, 0},
                                                        {0, 2, -1, -2, 1}}};
  static constexpr winograd::Table<5, 4> kFromOutput = {
      {{1, 0, 0, 0}, {1, 1, 1, 1}, {1, -1, 1, -1}, {1, 2, 4, 8}, {0, 0, 0, 1}}};
  static constexpr winograd::Table<5, 2> kFromWeights = {
      {{1.F / 2, 0}, {-1.F / 2, -1.F / 2}, {-1.F / 6, 1.F / 6}, {1.F / 6, 1.F / 3}, {0, 1}}};
};

constexpr int PointsFor(int taps) { return winograd::kTileSide + taps - 1; }

// A tile is four rows that lie `shift` apart.
struct TileRows {
  Matrix matrix;
  int64_t shift;
  int64_t first_tile = 0;

  HONE_INLINE float* Member(int64_t tile, int member) const {
    const int64_t group = static_cast<uint32_t>(first_tile + tile) / static_cast<uint32_t>(shift);
    const int64_t row = first_tile + tile + (group * (winograd::kTileSide - 1) + member) * shift;
    return row < matrix.rows ? matrix.FloatRow(row) : nullptr;
  }
};

// A matrix for each point, with a row for each tile.
class Points {
 public:
  Points(int count, int64_t rows, int64_t last_point_rows, int cols)
      : count_(count),
        first_{nullptr, rows, cols, StrideFor(cols)},
        last_point_rows_(last_point_rows),
        apart_(OddLines(rows * first_.stride)) {}

  HONE_INLINE int count() const { return count_; }
  Extent extent() const { return {first_.rows, first_.cols}; }
  size_t floats() const { return count_ * apart_; }
  // Returns the end of the memory that it takes.
  float* PlaceAt(float* memory) {
    first_.data = memory;
    return memory + floats();
  }

  HONE_INLINE Matrix operator[](int point) const {
    return {first_.FloatRow(0) + point * apart_,
            point == count_ - 1 ? last_point_rows_ : first_.rows, first_.cols, first_.stride};
  }
  HONE_INLINE float* Member(int64_t tile, int point) const {
    const Matrix rows = (*this)[point];
    return tile >= 0 && tile < rows.rows ? rows.FloatRow(tile) : nullptr;
  }

 private:
  static constexpr int kLineFloats = 16;
  // Products read rows of up to this width in place.
  static constexpr int kWidestDense = 128;

  // Addresses that lie an even number of cache lines apart share only some of a cache's sets.
  static int64_t OddLines(int64_t floats) {
    return (DivideUp(floats, kLineFloats) | 1) * kLineFloats;
  }
  static int64_t StrideFor(int cols) {
    return cols <= kWidestDense ? RoundUp(cols, kLineFloats) : OddLines(cols);
  }

  int count_;
  Matrix first_;
  int64_t last_point_rows_;
  int64_t apart_;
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
  const int64_t per_task = cpu::RowsPerTask({tiles.rows, tiles.cols * winograd::kTileSide});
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

}  // namespace hone::speech
