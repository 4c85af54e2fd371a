#pragma once

// The CPU's schedules for compute/map.h.

#include <algorithm>
#include <type_traits>
#include <vector>

#include "compute/cpu/simd.h"
#include "compute/cpu/tasks.h"
#include "compute/lane.h"

namespace hone::cpu {

inline constexpr int64_t kElementsPerTask = 1 << 16;
inline constexpr int64_t kItemsPerTask = 512;
inline constexpr int kStripColumns = 64;

inline int64_t RowsPerTask(Extent extent) {
  return std::max<int64_t>(1, kElementsPerTask / std::max(1, extent.cols));
}

// Visits the columns from `col` on, with ever narrower lanes, and returns the sum of the results.
template <class Lane, class Op>
HONE_INLINE float VisitRow(const Op& op, int64_t row, int col, int cols) {
  float sum = 0;
  if constexpr (std::is_void_v<decltype(op.template At<Lane>(row, col))>) {
    for (; col + Lane::kSize <= cols; col += Lane::kSize) op.template At<Lane>(row, col);
  } else {
    Lane sums = 0.0F;
    for (; col + Lane::kSize <= cols; col += Lane::kSize) {
      sums = sums + op.template At<Lane>(row, col);
    }
    sum = Sum(sums);
  }
  if constexpr (Lane::kSize > 1) {
    using Narrower = typename Lane::template Capped<(Lane::kSize > 4 ? 4 : 1)>;
    if (col < cols) sum += VisitRow<Narrower>(op, row, col, cols);
  }
  return sum;
}

template <class Op>
double VisitRows(Extent extent, const Op& op, float* row_sums) {
  return SumPieces(extent.rows, RowsPerTask(extent), [&](int64_t begin, int64_t end) {
    double total = 0;
    Vectorized([&]<class Lane>() {
      // A copy that no store can alias, so that its members stay in registers.
      const Op local = op;
      const int cols = extent.cols;
      for (int64_t row = begin; row < end; ++row) {
        const float sum = VisitRow<Lane>(local, row, 0, cols);
        if (row_sums != nullptr) row_sums[row] = sum;
        total += sum;
      }
    });
    return total;
  });
}

template <class Op>
void Map(Extent extent, const Op& op, double* total) {
  const double sum = VisitRows(extent, op, nullptr);
  if (total != nullptr) *total += sum;
}

template <class Op>
void SumRows(Extent extent, const Op& op, float* sums) {
  VisitRows(extent, op, sums);
}

// Sums a few rows in registers, and adds the result to a task's own sums.
template <class Op>
struct SumBandOp {
  static constexpr int kRows = 8;

  Op op;
  int64_t end;
  float* sums;
  int cols;

  template <class Lane>
  HONE_INLINE void At(int64_t first, int col) const {
    const auto band = SumDown<Lane>(op, first, std::min(first + kRows, end), 1, col);
    HONE_UNROLL
    for (int sum = 0; sum < band.kSums; ++sum) band.of[sum].AddTo(sums + sum * cols + col);
  }
};

template <class Op>
void SumColumns(Extent extent, const Op& op, double* sums) {
  int64_t size = 0;
  Vectorized([&]<class Lane>() { size = int64_t{kSumsOf<Lane, Op>} * extent.cols; });
  const int64_t rows_per_task = std::clamp<int64_t>(RowsPerTask(extent), 64, 1024);
  const int64_t tasks = (extent.rows + rows_per_task - 1) / rows_per_task;
  std::vector<float> partial(tasks * size);
  RunTasks(tasks, [&](int64_t task) {
    Vectorized([&]<class Lane>() {
      const int64_t begin = task * rows_per_task;
      const SumBandOp<Op> band = {op, std::min(extent.rows, begin + rows_per_task),
                                  &partial[task * size], extent.cols};
      for (int64_t row = begin; row < band.end; row += band.kRows) {
        VisitRow<Lane>(band, row, 0, band.cols);
      }
    });
  });
  std::fill_n(sums, size, 0);
  for (int64_t task = 0; task < tasks; ++task) {
    for (int64_t index = 0; index < size; ++index) sums[index] += partial[task * size + index];
  }
}

template <class Op>
void Scatter(Extent extent, const Op& op) {
  RunTasks((extent.cols + kStripColumns - 1) / kStripColumns, [&](int64_t strip) {
    Vectorized([&]<class Lane>() {
      const Op local = op;
      const int begin = static_cast<int>(strip) * kStripColumns;
      const int end = std::min(extent.cols, begin + kStripColumns);
      for (int64_t row = 0; row < extent.rows; ++row) VisitRow<Lane>(local, row, begin, end);
    });
  });
}

struct TeamOfOne {
  static constexpr int rank() { return 0; }
  static constexpr int size() { return 1; }
  static float Sum(float value) { return value; }
  static float Max(float value) { return value; }
  static void Sync() {}
};

template <class Op>
void ForEachRow(Extent extent, const Op& op, double* total) {
  const double sum = SumPieces(extent.rows, RowsPerTask(extent), [&](int64_t begin, int64_t end) {
    double piece_sum = 0;
    Vectorized([&]<class Lane>() {
      const Op local = op;
      for (int64_t row = begin; row < end; ++row) {
        piece_sum += local.template Row<Lane>(TeamOfOne(), row);
      }
    });
    return piece_sum;
  });
  if (total != nullptr) *total += sum;
}

template <class Op>
void ForEach(int64_t count, const Op& op, double* total) {
  const double sum = SumPieces(count, kItemsPerTask, [&](int64_t begin, int64_t end) {
    double piece_sum = 0;
    for (int64_t index = begin; index < end; ++index) {
      if constexpr (std::is_void_v<decltype(op(index))>) {
        op(index);
      } else {
        piece_sum += op(index);
      }
    }
    return piece_sum;
  });
  if (total != nullptr) *total += sum;
}

}  // namespace hone::cpu
