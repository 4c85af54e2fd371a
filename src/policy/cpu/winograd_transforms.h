#pragma once

// Winograd's F(4x4, 3x3). A board is four tiles, and becomes a grid of 12x12 points; a kernel
// becomes one of 6x6. Each transform is one table, applied down the files and then along the ranks.

#include <algorithm>
#include <cstdint>

#include "nnet/winograd.h"

namespace hone::winograd {

inline constexpr int kBoardSide = 8;
inline constexpr int kTilesAcross = kBoardSide / kTileSide;
inline constexpr int kTiles = kTilesAcross * kTilesAcross;
inline constexpr int kPoints = kPointSide * kPointSide;

// From a line of the board to the points of both its tiles. A tile reads `margin` squares beyond
// itself, and those off the board are zero.
template <int kCols>
constexpr auto ForBothTiles(const Table<kPointSide, kCols>& tile_table) {
  constexpr int kMargin = (kCols - kTileSide) / 2;
  Table<kTilesAcross * kPointSide, kBoardSide> result = {};
  for (int point = 0; point < result.kOutputs; ++point) {
    for (int col = 0; col < kCols; ++col) {
      const int square = point / kPointSide * kTileSide + col - kMargin;
      if (square < 0 || square >= kBoardSide) continue;
      result.at[point][square] = tile_table.at[point % kPointSide][col];
    }
  }
  return result;
}

inline constexpr auto kFromInput = ForBothTiles(kFromInputTile);
inline constexpr auto kFromOutputGradient = ForBothTiles(kFromOutputTile);
inline constexpr auto kToInputGradient = Transpose(kFromInput);
inline constexpr auto kToOutput = Transpose(kFromOutputGradient);

// Each cell of a grid is a row of channels. This one is a board, or one output of a kernel.
struct PlainGrid {
  float* data;
  int side;
  int64_t width;

  HONE_INLINE float* Cell(int rank, int file) const { return data + (rank * side + file) * width; }
};

// Each of the 36 points has a matrix of its own, in which a board's tiles are neighbouring rows.
struct PointGrid {
  float* data;
  int64_t point_distance;
  int64_t width;

  HONE_INLINE float* Cell(int rank, int file) const {
    return data + (rank % kPointSide * kPointSide + file % kPointSide) * point_distance +
           (rank / kPointSide * kTilesAcross + file / kPointSide) * width;
  }
};

// Calls store(value, place, channel) for every lane of the grid `to`.
template <const auto& kTable, class Lane, class From, class To, class Store>
HONE_INLINE void Transform(const From& from, const To& to, const Store& store) {
  // What lies between the two passes stays in the first-level cache.
  constexpr int kStrip = 64;
  alignas(64) float middle[kTable.kOutputs][kTable.kInputs][kStrip];
  for (int first = 0; first < from.width; first += kStrip) {
    const int count = std::min<int>(kStrip, from.width - first);
    for (int file = 0; file < kTable.kInputs; ++file) {
      for (int col = 0; col < count; col += Lane::kSize) {
        TransformLine<kTable, Lane>(
            [&](int rank) HONE_LAMBDA { return Lane::Load(from.Cell(rank, file) + first + col); },
            [&](int rank, const Lane& value)
                HONE_LAMBDA { value.Store(&middle[rank][file][col]); });
      }
    }
    for (int rank = 0; rank < kTable.kOutputs; ++rank) {
      for (int col = 0; col < count; col += Lane::kSize) {
        TransformLine<kTable, Lane>(
            [&](int file) HONE_LAMBDA { return Lane::Load(&middle[rank][file][col]); },
            [&](int file, const Lane& value)
                HONE_LAMBDA { store(value, to.Cell(rank, file) + first + col, first + col); });
      }
    }
  }
}

}  // namespace hone::winograd
