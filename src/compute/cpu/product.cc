// A BLAS copies both factors into a layout of its own, which takes most of the time of a small or
// thin product. Here a factor is read in place wherever that is as fast.

#include "compute/cpu/product.h"

#include <algorithm>
#include <memory>

#include "base/round_up.h"
#include "compute/cpu/product_tiles.h"
#include "compute/cpu/tasks.h"

namespace hone::cpu {
namespace {

// Terms that are summed before they are added to the product.
constexpr int kDepth = 256;
// Rows further apart than this compete for the same sets of the cache.
constexpr int64_t kWidestInPlace = 128;
// Whole tiles, and as a stride an odd number of cache lines.
constexpr int kBandRows = 48;
// Dot products end with a sum across a lane, so they pay only if they are few and long.
constexpr int kMostDottedRows = 16;
constexpr int kMostDottedCols = 4;
constexpr int kShortestDot = 64;

// Four columns of eight rows.
HONE_INLINE void TransposeBlock(const Matrix& from, const Matrix& to) {
  const auto load = [&](int row) HONE_LAMBDA {
    return _mm256_loadu2_m128(from.FloatRow(row + 4), from.FloatRow(row));
  };
  const __m256 rows[] = {load(0), load(1), load(2), load(3)};
  const __m256 low[] = {_mm256_unpacklo_ps(rows[0], rows[1]), _mm256_unpacklo_ps(rows[2], rows[3])};
  const __m256 high[] = {_mm256_unpackhi_ps(rows[0], rows[1]),
                         _mm256_unpackhi_ps(rows[2], rows[3])};
  _mm256_storeu_ps(to.FloatRow(0), _mm256_shuffle_ps(low[0], low[1], 0x44));
  _mm256_storeu_ps(to.FloatRow(1), _mm256_shuffle_ps(low[0], low[1], 0xEE));
  _mm256_storeu_ps(to.FloatRow(2), _mm256_shuffle_ps(high[0], high[1], 0x44));
  _mm256_storeu_ps(to.FloatRow(3), _mm256_shuffle_ps(high[0], high[1], 0xEE));
}

template <class Lane>
HONE_INLINE void CopyRow(const float* from, int count, float* to) {
  int col = 0;
  for (; col + Lane::kSize <= count; col += Lane::kSize) {
    // The next copy is of the columns that follow.
    __builtin_prefetch(from + count + col, 0, 2);
    Lane::Load(from + col).Store(to + col);
  }
  if (col < count) LoadFirst<Lane>(from + col, count - col).Store(to + col);
}

// To the first columns of `to`, and zeros to the rest of their last lane.
template <class Lane>
HONE_INLINE void Copy(const Matrix from, const Matrix to) {
  for (int64_t row = 0; row < from.rows; ++row) {
    CopyRow<Lane>(from.FloatRow(row), from.cols, to.FloatRow(row));
  }
}

// A thread's copies.
struct alignas(64) Room {
  static constexpr int kWidestStrip = 64;
  static constexpr int kFlippedFloats = kProductTaskSide * kWidestStrip;

  float left[(kProductTaskSide + kBandRows) * kDepth];
  float right[kDepth * kWidestStrip];
  float flipped_product[kFlippedFloats];
};

Room& OwnRoom() {
  thread_local const auto room = std::make_unique<Room>();
  return *room;
}

// Adds or assigns up to kDepth terms to one task's square, in strips that are a tile wide.
template <class Lane>
class Block {
 public:
  HONE_INLINE Block(const Factor& left, const Factor& right, const Matrix& product, bool adds,
                    Room& room)
      : left_(left),
        right_(right),
        product_(product),
        adds_(adds),
        copies_left_(left.transposed && left.matrix.stride > kWidestInPlace &&
                     product.cols > kStripCols),
        room_(room) {}

  HONE_INLINE void Run() const {
    for (int64_t row = 0; copies_left_ && row < product_.rows; row += kBandRows) {
      Copy<Lane>(RowsOf(left_, row, kBandRows).matrix, LeftBand(row).matrix);
    }
    for (int col = 0; col < product_.cols; col += kStripCols) {
      const Matrix right = RightStrip(col);
      const Factor strip = ColsOf(product_, col, kStripCols);
      for (int64_t row = 0; row < product_.rows; row += kBandRows) {
        OuterProducts{LeftBand(row), right, RowsOf(strip, row, kBandRows).matrix, adds_}
            .Run<Lane>();
      }
    }
  }

 private:
  static constexpr int kStripCols = kTileLanes<Lane> * Lane::kSize;

  HONE_INLINE Factor LeftBand(int64_t row) const {
    Factor band = RowsOf(left_, row, kBandRows);
    if (copies_left_) {
      band.matrix.data = room_.left + row * left_.cols();
      band.matrix.stride = kBandRows;
    }
    return band;
  }

  // Filled up with zeros to whole lanes.
  HONE_INLINE Matrix RightStrip(int col) const {
    const Factor strip = ColsOf(right_, col, kStripCols);
    const int cols = RoundUp(strip.cols(), Lane::kSize);
    const bool in_place = product_.rows <= 2 * kTileRows || strip.matrix.stride <= kWidestInPlace;
    if (in_place && !strip.transposed && cols == strip.cols()) return strip.matrix;

    const Matrix copy = Matrix::Of(room_.right, strip.rows(), cols);
    if (strip.transposed && cols > strip.cols()) {
      for (int64_t row = 0; row < copy.rows; ++row) copy.Store(row, cols - Lane::kSize, Lane());
    }
    strip.transposed ? CopyTransposed(strip.matrix, copy) : Copy<Lane>(strip.matrix, copy);
    return copy;
  }

  Factor left_;
  Factor right_;
  Matrix product_;
  bool adds_;
  bool copies_left_;
  Room& room_;
};

void MultiplyByBlocks(const Factor& left, const Factor& right, const Matrix& product, bool adds) {
  Room& room = OwnRoom();
  // An empty sum must still assign its zeros.
  for (int64_t term = 0; term == 0 || term < left.cols(); term += kDepth) {
    Vectorized([&]<class Lane>() {
      Block<Lane>(ColsOf(left, term, kDepth), RowsOf(right, term, kDepth), product,
                  adds || term > 0, room)
          .Run();
    });
  }
}

// Makes the product's transpose, whose left factor is not copied and whose rows need no padding.
void MultiplyFlipped(const Factor& left, const Factor& right, const Matrix& product, bool adds) {
  const Matrix flipped = Matrix::Of(OwnRoom().flipped_product, product.cols, product.rows);
  if (adds) CopyTransposed(product, flipped);
  MultiplyByBlocks({right.matrix, !right.transposed}, {left.matrix, !left.transposed}, flipped,
                   adds);
  CopyTransposed(flipped, product);
}

void MultiplyByDots(const Factor& left, const Factor& right, const Matrix& product, bool adds) {
  const DotProducts dots = product.rows <= product.cols
                               ? DotProducts{left.matrix, right.matrix, product, adds}
                               : DotProducts{right.matrix, left.matrix, Transposed(product), adds};
  Vectorized([&]<class Lane>() { DotProducts(dots).Run<Lane>(); });
}

// Whether a narrow product, such as one of 20 columns, wastes much less of its lanes when flipped.
bool PadsLessFlipped(int64_t rows, int64_t cols) {
  const bool fits = std::min<int64_t>(rows, kProductTaskSide) * cols <= Room::kFlippedFloats;
  return fits && cols >= kTileRows &&
         8 * cols * RoundUp(rows, kCacheLineFloats) < 7 * rows * RoundUp(cols, kCacheLineFloats);
}

auto MethodFor(const Factor& left, const Factor& right) {
  if (left.transposed && !right.transposed && left.cols() >= kShortestDot &&
      PadsLessFlipped(left.rows(), right.cols())) {
    return MultiplyFlipped;
  }
  if (left.transposed || !right.transposed || left.cols() < kShortestDot) return MultiplyByBlocks;
  if (left.rows() <= kMostDottedRows || right.cols() <= kMostDottedCols) return MultiplyByDots;
  const bool flips = left.rows() <= Room::kWidestStrip && left.cols() >= kDepth &&
                     right.cols() >= kProductTaskSide / 2;
  return flips ? MultiplyFlipped : MultiplyByBlocks;
}

}  // namespace

// By value, so that no store can alias the views.
void CopyTransposed(const Matrix from, const Matrix to) {
  const int64_t block_rows = from.rows / 8 * 8;
  const int block_cols = from.cols / 4 * 4;
  for (int64_t row = 0; row < block_rows; row += 8) {
    for (int col = 0; col < block_cols; col += 4) {
      // Four blocks share their cache lines, and each asks for a quarter of those below them.
      __builtin_prefetch(from.FloatRow(row + 8 + col / 4 % 4) + col);
      __builtin_prefetch(from.FloatRow(row + 12 + col / 4 % 4) + col);
      TransposeBlock({from.FloatRow(row) + col, 8, 4, from.stride},
                     {to.FloatRow(col) + row, 4, 8, to.stride});
    }
  }
  for (int64_t row = 0; row < from.rows; ++row) {
    for (int col = row < block_rows ? block_cols : 0; col < from.cols; ++col) {
      to.FloatRow(col)[row] = from.FloatRow(row)[col];
    }
  }
}

void Multiply(const Factor& left, const Factor& right, const Matrix& product, Write write) {
  const auto multiply = MethodFor(left, right);
  const int64_t across = DivideUp(product.cols, kProductTaskSide);
  RunTasks(DivideUp(product.rows, kProductTaskSide) * across, [&](int64_t task) {
    const int64_t row = task / across * kProductTaskSide;
    const int64_t col = task % across * kProductTaskSide;
    multiply(RowsOf(left, row, kProductTaskSide), ColsOf(right, col, kProductTaskSide),
             ColsOf(RowsOf(product, row, kProductTaskSide), col, kProductTaskSide).matrix,
             write == Write::kAdd);
  });
}

}  // namespace hone::cpu
