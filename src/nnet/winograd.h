#pragma once

// Winograd's F(4, 3), which makes four outputs of a three-tap filter from six products. The
// matrices are those of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks".

#include <array>
#include <utility>

#include "base/host_device.h"

namespace hone::winograd {

inline constexpr int kTileSide = 4;
inline constexpr int kPointSide = 6;

template <int kRows, int kCols>
struct Table {
  static constexpr int kOutputs = kRows;
  static constexpr int kInputs = kCols;
  float at[kRows][kCols];
};

// The gradient of a linear map is its transpose.
template <int kRows, int kCols>
constexpr Table<kCols, kRows> Transpose(const Table<kRows, kCols>& table) {
  Table<kCols, kRows> result = {};
  for (int row = 0; row < kRows; ++row) {
    for (int col = 0; col < kCols; ++col) result.at[col][row] = table.at[row][col];
  }
  return result;
}

// These give the six points of a tile.
inline constexpr Table<kPointSide, kTileSide + 2> kFromInputTile = {{{4, 0, -5, 0, 1, 0},
                                                                     {0, -4, -4, 1, 1, 0},
                                                                     {0, 4, -4, -1, 1, 0},
                                                                     {0, -2, -1, 2, 1, 0},
                                                                     {0, 2, -1, -2, 1, 0},
                                                                     {0, 4, 0, -5, 0, 1}}};
inline constexpr Table<kPointSide, kTileSide> kFromOutputTile = {
    {{1, 0, 0, 0}, {1, 1, 1, 1}, {1, -1, 1, -1}, {1, 2, 4, 8}, {1, -2, 4, -8}, {0, 0, 0, 1}}};
inline constexpr Table<kPointSide, 3> kFromKernel = {{{1.F / 4, 0, 0},
                                                      {-1.F / 6, -1.F / 6, -1.F / 6},
                                                      {-1.F / 6, 1.F / 6, -1.F / 6},
                                                      {1.F / 24, 1.F / 12, 1.F / 6},
                                                      {1.F / 24, -1.F / 12, 1.F / 6},
                                                      {0, 0, 1}}};
inline constexpr auto kToKernelGradient = Transpose(kFromKernel);

// Unrolled, so that the table's zeros and ones cost nothing.
template <const auto& kTable, class Lane, class Load, class Store>
HONE_INLINE void TransformLine(const Load& load, const Store& store) {
  // GCC would clear an array that a loop fills, which takes as long as the transform.
  const auto inputs = [&]<int... kIn>(std::integer_sequence<int, kIn...>) HONE_LAMBDA {
    return std::array<Lane, kTable.kInputs>{load(kIn)...};
  }(std::make_integer_sequence<int, kTable.kInputs>());
#pragma GCC unroll 12
  for (int out = 0; out < kTable.kOutputs; ++out) {
    Lane sum;
    bool empty = true;
#pragma GCC unroll 12
    for (int in = 0; in < kTable.kInputs; ++in) {
      if (kTable.at[out][in] == 0) continue;
      const Lane term = inputs[in] * kTable.at[out][in];
      sum = empty ? term : sum + term;
      empty = false;
    }
    store(out, sum);
  }
}

}  // namespace hone::winograd
