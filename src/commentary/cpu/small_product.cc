#include "commentary/cpu/small_product.h"

#include <algorithm>

#include "compute/cpu/simd.h"

namespace hone::commentary {
namespace {

// With two lanes across, the sums and their factors fill AVX2's 16 registers.
constexpr int kTileRows = 6;

struct SmallProduct {
  const float* left;
  int64_t row_step;
  int64_t inner_step;
  Matrix right;
  Matrix product;
  Write write;

  template <class Lane, int kLanes>
  HONE_INLINE void Tile(int64_t first_row, int col) const {
    const int64_t last = std::min<int64_t>(kTileRows, product.rows - first_row) - 1;
    Lane sums[kTileRows][kLanes];
    const float* factors = left + first_row * row_step;
    for (int64_t inner = 0; inner < right.rows; ++inner, factors += inner_step) {
      HONE_UNROLL
      for (int64_t row = 0; row < kTileRows; ++row) {
        const Lane factor = factors[std::min(row, last) * row_step];
        HONE_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) {
          sums[row][lane] =
              sums[row][lane] + factor * right.Load<Lane>(inner, col + lane * Lane::kSize);
        }
      }
    }
    HONE_UNROLL
    for (int row = 0; row < kTileRows; ++row) {
      HONE_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        if (row <= last) Put(sums[row][lane], first_row + row, col + lane * Lane::kSize);
      }
    }
  }

  template <class Lane>
  HONE_INLINE void Put(const Lane& sum, int64_t row, int col) const {
    if (write == Write::kAdd) return sum.AddTo(product.FloatRow(row) + col);
    product.Store(row, col, sum);
  }

  // Does as many whole strips as fit from `col` on, and returns where they end.
  template <class Lane, int kLanes>
  HONE_INLINE int Strips(int col) const {
    for (; col + kLanes * Lane::kSize <= product.cols; col += kLanes * Lane::kSize) {
      for (int64_t row = 0; row < product.rows; row += kTileRows) Tile<Lane, kLanes>(row, col);
    }
    return col;
  }
};

}  // namespace

void MultiplySmall(const Factor& left, const Matrix& right, const Matrix& product, Write write) {
  cpu::Vectorized([&]<class Lane>() {
    const int64_t stride = left.matrix.stride;
    const SmallProduct work = {left.matrix.FloatRow(0),
                               left.transposed ? 1 : stride,
                               left.transposed ? stride : 1,
                               right,
                               product,
                               write};
    int col = work.Strips<Lane, 2>(0);
    col = work.Strips<Lane, 1>(col);
    col = work.Strips<typename Lane::template Capped<4>, 1>(col);
    work.Strips<typename Lane::Single, 1>(col);
  });
}

}  // namespace hone::commentary
