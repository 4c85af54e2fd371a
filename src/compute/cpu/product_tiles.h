#pragma once

// The inner loops of a product, which keep a tile of sums in registers.

#include "compute/cpu/partial_lane.h"
#include "compute/matrix.h"

namespace hone::cpu {

// Tiles of 6x2 lanes fill AVX2's 16 registers, and those of 6x4 AVX-512's 32.
inline constexpr int kTileRows = 6;
template <class Lane>
inline constexpr int kTileLanes = Lane::kSize / 4;
inline constexpr int kCacheLineFloats = 16;

template <class Lane>
using NarrowerThan = typename Lane::template Capped<(Lane::kSize > 4 ? 4 : 1)>;

// Single elements of `left` times lanes of `right`, which is one to kTileLanes lanes wide. The
// product may end inside the last of them.
struct OuterProducts {
  Factor left;
  Matrix right;
  Matrix product;
  bool adds;

  template <class Lane, int kLanes = kTileLanes<Lane>>
  HONE_INLINE void Run() const {
    // Fewer than eight sums would wait for their own additions.
    constexpr int kRows = kLanes == 1 ? 8 : kTileRows;
    if (right.cols == kLanes * Lane::kSize) return TilesFrom<Lane, kLanes, kRows>(0);
    if constexpr (kLanes > 1) Run<Lane, kLanes - 1>();
  }

  template <class Lane, int kLanes, int kRows>
  HONE_INLINE void TilesFrom(int64_t row) const {
    for (; row + kRows <= product.rows; row += kRows) Tile<Lane, kLanes, kRows>(row);
    if constexpr (kRows > 1) TilesFrom<Lane, kLanes, (kRows > 4 ? 4 : kRows / 2)>(row);
  }

  template <class Lane, int kLanes, int kRows>
  HONE_INLINE void Tile(int64_t first_row) const {
    const Matrix tile = product.Rows(first_row, kRows);
    for (int row = 0; row < kRows; ++row) {
      HONE_UNROLL
      for (int col = 0; col < kLanes * Lane::kSize; col += kCacheLineFloats) {
        __builtin_prefetch(tile.FloatRow(row) + col, 1);
      }
    }
    const int64_t row_step = left.transposed ? 1 : left.matrix.stride;
    const int64_t term_step = left.transposed ? left.matrix.stride : 1;
    const float* scalars = left.matrix.FloatRow(0) + first_row * row_step;
    Lane sums[kRows][kLanes];
    for (int64_t term = 0; term < right.rows; ++term, scalars += term_step) {
      // The next tile's rows, in turn. A tile of one lane has no load to spare.
      if constexpr (kLanes > 1) __builtin_prefetch(scalars + (kRows + term % 8) * row_step);
      HONE_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const Lane scalar = scalars[row * row_step];
        HONE_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) {
          sums[row][lane] = sums[row][lane] + scalar * right.Load<Lane>(term, lane * Lane::kSize);
        }
      }
    }
    const int last = product.cols - (kLanes - 1) * Lane::kSize;
    HONE_UNROLL
    for (int row = 0; row < kRows; ++row) {
      HONE_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        float* to = tile.FloatRow(row) + lane * Lane::kSize;
        const Lane& sum = sums[row][lane];
        if (lane + 1 < kLanes || last == Lane::kSize) {
          adds ? sum.AddTo(to) : sum.Store(to);
        } else {
          StoreFirst(adds ? LoadFirst<Lane>(to, last) + sum : sum, last, to);
        }
      }
    }
  }
};

// Each row of `few` with each row of `many`, which passes through the cache once and in order.
struct DotProducts {
  Matrix few;
  Matrix many;
  // Its rows are those of `few`.
  Factor product;
  bool adds;

  template <class Lane, int kMany = kTileLanes<Lane>>
  HONE_INLINE void Run(int64_t first = 0) const {
    for (; first + kMany <= many.rows; first += kMany) TilesFrom<Lane, 4, kMany>(0, first);
    if constexpr (kMany > 1) Run<Lane, 1>(first);
  }

  template <class Lane, int kFew, int kMany>
  HONE_INLINE void TilesFrom(int64_t row, int64_t first) const {
    for (; row + kFew <= few.rows; row += kFew) {
      float dots[kFew][kMany] = {};
      AddTerms<Lane>(few.Rows(row, kFew), many.Rows(first, kMany), 0, dots);
      for (int i = 0; i < kFew; ++i) {
        for (int j = 0; j < kMany; ++j) {
          float& to = product.transposed ? product.matrix.FloatRow(first + j)[row + i]
                                         : product.matrix.FloatRow(row + i)[first + j];
          to = adds ? to + dots[i][j] : dots[i][j];
        }
      }
    }
    if constexpr (kFew > 1) TilesFrom<Lane, 1, kMany>(row, first);
  }

  // Those from `col` on, with ever narrower lanes.
  template <class Lane, int kFew, int kMany>
  HONE_INLINE static void AddTerms(const Matrix& left, const Matrix& right, int col,
                                   float (&dots)[kFew][kMany]) {
    Lane sums[kFew][kMany];
    for (; col + Lane::kSize <= left.cols; col += Lane::kSize) {
      HONE_UNROLL
      for (int j = 0; j < kMany; ++j) {
        __builtin_prefetch(right.FloatRow(j + kMany) + col);
        HONE_UNROLL
        for (int i = 0; i < kFew; ++i) {
          sums[i][j] = sums[i][j] + left.Load<Lane>(i, col) * right.Load<Lane>(j, col);
        }
      }
    }
    HONE_UNROLL
    for (int i = 0; i < kFew; ++i) {
      HONE_UNROLL
      for (int j = 0; j < kMany; ++j) dots[i][j] += Sum(sums[i][j]);
    }
    if constexpr (Lane::kSize > 1) {
      if (col < left.cols) AddTerms<NarrowerThan<Lane>>(left, right, col, dots);
    }
  }
};

}  // namespace hone::cpu
