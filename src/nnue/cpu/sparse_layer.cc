// A task takes one bank and one slice of columns. It packs that slice of the rows it will read
// into a block that stays in the core's cache (in place, rows 4 KiB apart would share a few cache
// sets), and then sums lists of block rows in registers. No two tasks write the same element.

#include "nnue/sparse_layer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/round_up.h"
#include "base/threads.h"
#include "compute/cpu/map.h"
#include "nnue/cpu/view_index.h"

namespace hone::nnue {
namespace {

constexpr int kMostVectors = 8;
constexpr int kFloatsPerLine = 16;
// Rows are too far apart for the hardware to prefetch.
constexpr size_t kPrefetchAhead = 8;
constexpr int64_t kRowsPerSum = 32;

float* ThreadBlock(size_t floats) {
  struct alignas(64) Line {
    std::array<float, kFloatsPerLine> values;
  };
  thread_local std::vector<Line> block;
  block.resize(std::max(block.size(), floats / kFloatsPerLine + 1));
  return block.front().values.data();
}

// kVectors lanes of one row, in registers. Where a row ends after `cols`, which must fill a lane,
// the last lanes move back to end there too, and so repeat some columns.
template <class Lane, int kVectors>
struct Slice {
  static constexpr int kCols = kVectors * Lane::kSize;

  // Zero. GCC would clear a default-constructed array in memory, and keep it there.
  HONE_INLINE Slice() : Slice(std::make_index_sequence<kVectors>()) {}
  template <size_t... kIndex>
  HONE_INLINE explicit Slice(std::index_sequence<kIndex...> /*all*/)
      : lanes{(static_cast<void>(kIndex), Lane(0.0F))...} {}

  HONE_INLINE void Add(const float* from) {
#pragma GCC unroll 8
    for (int i = 0; i < kVectors; ++i) lanes[i] = lanes[i] + Lane::Load(from + i * Lane::kSize);
  }
  HONE_INLINE void Store(float* to) const {
#pragma GCC unroll 8
    for (int i = 0; i < kVectors; ++i) lanes[i].Store(to + i * Lane::kSize);
  }
  HONE_INLINE void Add(const float* from, int cols) {
    if (cols == kCols) return Add(from);
#pragma GCC unroll 8
    for (int i = 0; i < kVectors; ++i) lanes[i] = lanes[i] + Lane::Load(from + Place(i, cols));
  }
  HONE_INLINE void Store(float* to, int cols) const {
    if (cols == kCols) return Store(to);
#pragma GCC unroll 8
    for (int i = 0; i < kVectors; ++i) lanes[i].Store(to + Place(i, cols));
  }
  HONE_INLINE static int Place(int lane, int cols) {
    return std::min(lane * Lane::kSize, cols - Lane::kSize);
  }
  HONE_INLINE void Round(const Grid& grid) {
    if (!grid) return;
#pragma GCC unroll 8
    for (int i = 0; i < kVectors; ++i) lanes[i] = grid.Nearest(lanes[i]);
  }
  HONE_INLINE void AddListed(const float* block, std::span<const uint16_t> list) {
    for (const uint16_t row : list) Add(block + row * kCols);
  }
  HONE_INLINE static void Prefetch(const Matrix& matrix, std::span<const uint32_t> rows,
                                   size_t current) {
    const float* row = matrix.FloatRow(rows[std::min(current + kPrefetchAhead, rows.size() - 1)]);
#pragma GCC unroll 8
    for (int col = 0; col < kCols; col += kFloatsPerLine) __builtin_prefetch(row + col);
  }

  Lane lanes[kVectors];
};

// The part of a table that one task works on.
struct Part {
  SparseTable table;
  std::span<const ViewGroup> groups;
};

struct ForwardPass {
  template <class Slice>
  HONE_INLINE static void Run(const Part& part, float* block) {
    const SparseTable table = part.table;
    const int cols = table.sums.cols;
    std::array<float, Slice::kCols> bias = {};
    if (table.bias) std::copy_n(table.bias.FloatRow(0), cols, bias.data());
    for (float& value : bias) value = table.grid.Nearest(value);
    std::vector<bool> packed(table.bank_rows);
    for (const ViewGroup& group : part.groups) {
      for (size_t i = 0; i < group.rows.size(); ++i) {
        const uint32_t row = group.rows[i];
        if (packed[row]) continue;
        packed[row] = true;
        Slice::Prefetch(table.weights, group.rows, i);
        Slice weights;
        weights.Add(table.weights.FloatRow(row), cols);
        if (table.factor) {
          Slice::Prefetch(table.factor, group.rows, i);
          weights.Add(table.factor.FloatRow(row), cols);
        }
        weights.Round(table.grid);
        weights.Store(block + row * Slice::kCols);
      }
      for (size_t i = 0; i < group.views.size(); ++i) {
        Slice::Prefetch(table.sums, group.views, i);
        Slice sum;
        if (table.adds) {
          sum.Add(table.sums.FloatRow(group.views[i]), cols);
        } else {
          sum.Add(bias.data(), cols);
        }
        sum.AddListed(block, group.rows_of_view[i]);
        sum.Store(table.sums.FloatRow(group.views[i]), cols);
      }
    }
  }
};

struct BackwardPass {
  template <class Slice>
  HONE_INLINE static void Run(const Part& part, float* block) {
    const SparseTable table = part.table;
    const int cols = table.sums.cols;
    for (const ViewGroup& group : part.groups) {
      for (size_t i = 0; i < group.views.size(); ++i) {
        Slice::Prefetch(table.sums, group.views, i);
        Slice gradient;
        gradient.Add(table.sums.FloatRow(group.views[i]), cols);
        gradient.Store(block + i * Slice::kCols);
      }
      for (size_t i = 0; i < group.rows.size(); ++i) {
        Slice::Prefetch(table.weight_gradients, group.rows, i);
        float* const total = table.weight_gradients.FloatRow(group.rows[i]);
        Slice sum;
        sum.AddListed(block, group.views_of_row[i]);
        sum.Add(total, cols);
        sum.Store(total, cols);
      }
    }
  }
};

template <class Pass, class Lane, int kVectors>
HONE_INLINE void RunNarrowest(const Part& part, float* block) {
  if constexpr (kVectors > 1) {
    if (part.table.sums.cols <= kVectors / 2 * Lane::kSize) {
      return RunNarrowest<Pass, Lane, kVectors / 2>(part, block);
    }
  }
  Pass::template Run<Slice<Lane, kVectors>>(part, block);
}

template <class Pass, class Lane>
HONE_INLINE void RunPart(const Part& part, float* block) {
  const int cols = part.table.sums.cols;
  if (cols < 8) return Pass::template Run<Slice<typename Lane::Single, 8>>(part, block);
  if constexpr (Lane::kSize > 8) {
    if (cols < Lane::kSize)
      return RunNarrowest<Pass, typename Lane::template Capped<8>, Lane::kSize / 8>(part, block);
  }
  RunNarrowest<Pass, Lane, kMostVectors>(part, block);
}

SparseTable Restrict(SparseTable table, int bank, int first_col, int cols) {
  for (Matrix* banked : {&table.weights, &table.weight_gradients}) {
    *banked = banked->Rows(int64_t{bank} * table.bank_rows, table.bank_rows);
  }
  for (Matrix* matrix :
       {&table.weights, &table.factor, &table.bias, &table.weight_gradients, &table.sums}) {
    if (*matrix) *matrix = matrix->Cols(first_col, cols);
  }
  return table;
}

template <class Pass>
void RunParts(std::span<const Part> parts, int slice_cols) {
  cpu::RunTasks(parts.size(), [&](int64_t part) {
    float* const block =
        ThreadBlock(std::max(parts[part].table.bank_rows, ViewGroup::kMostViews) * slice_cols);
    cpu::Vectorized([&]<class Lane>() { RunPart<Pass, Lane>(parts[part], block); });
  });
}

void SumOverBanks(const SparseTable& table, std::span<const RowGradient> rows) {
  const Matrix& totals = table.summed_gradients;
  cpu::RunTasks(DivideUp(totals.rows, kRowsPerSum), [&](int64_t task) {
    const int64_t end = std::min(totals.rows, (task + 1) * kRowsPerSum);
    cpu::Vectorized([&]<class Lane>() {
      for (int bank = 0; bank < table.banks(); ++bank) {
        const auto used = rows.subspan(bank * table.bank_rows + table.first_summed_row);
        const AddScaledOp add = {table.SummedRowsOf(bank), 1, totals};
        for (int64_t row = task * kRowsPerSum; row < end; ++row) {
          if (used[row].is_stored) cpu::VisitRow<Lane>(add, row, 0, totals.cols);
        }
      }
    });
  });
}

template <class AnyView>
class CpuSparseLayer : public SparseLayer<AnyView> {
 public:
  explicit CpuSparseLayer(std::vector<SparseTable> tables)
      : tables_(std::move(tables)), rows_(tables_.front().weights.rows) {
    cpu::Vectorized([&]<class Lane>() { slice_cols_ = kMostVectors * Lane::kSize; });
    // Narrower slices are a little slower, but give every thread a task.
    const SparseTable& table = tables_.front();
    while (slice_cols_ > 2 * kFloatsPerLine &&
           table.banks() * ((table.weights.cols - 1) / slice_cols_ + 1) < ThreadCount()) {
      slice_cols_ /= 2;
    }
  }

  void ListCopies(std::vector<WeightCopy>& /*copies*/) const override {}

  // Every term is summed here, where it is in cache, so the update only passes over unused rows.
  void HandOver(std::vector<GatheredGradient>& gradients) override {
    for (const SparseTable& table : tables_) gradients.push_back({table.weights, rows_.data()});
  }

  void Forward(const AnyView* views, int count) override {
    index_.Build(std::span(views, count), tables_.front().banks(), tables_.front().bank_rows);
    parts_.clear();
    for (const ViewIndex::Bank& bank : index_.banks()) {
      for (const SparseTable& table : tables_) {
        for (int col = 0, cols = 0; col < table.weights.cols; col += cols) {
          cols = NextSliceCols(table.weights.cols - col);
          parts_.push_back({Restrict(table, bank.number, col, cols), bank.groups});
        }
      }
    }
    RunParts<ForwardPass>(parts_, slice_cols_);
  }

  void Backward(const AnyView* /*views*/, int /*count*/, bool is_last) override {
    RunParts<BackwardPass>(parts_, slice_cols_);
    if (std::exchange(starts_batch_, is_last)) std::ranges::fill(rows_, RowGradient());
    MarkUsedRows();
    if (!is_last) return;
    for (const SparseTable& table : tables_) SumOverBanks(table, rows_);
  }

 private:
  void MarkUsedRows() {
    for (const ViewIndex::Bank& bank : index_.banks()) {
      const auto bank_rows = rows_.begin() + int64_t{bank.number} * tables_.front().bank_rows;
      for (const ViewGroup& group : bank.groups) {
        for (const uint32_t row : group.rows) bank_rows[row].is_stored = true;
      }
    }
  }

  // Leaves the last slice enough columns to fill a vector.
  int NextSliceCols(int left) const {
    if (left <= slice_cols_) return left;
    return left < slice_cols_ + kFloatsPerLine ? slice_cols_ - kFloatsPerLine : slice_cols_;
  }

  std::vector<SparseTable> tables_;
  std::vector<RowGradient> rows_;
  bool starts_batch_ = true;
  int slice_cols_ = 0;
  ViewIndex index_;
  std::vector<Part> parts_;
};

}  // namespace

template <class AnyView>
std::unique_ptr<SparseLayer<AnyView>> NewCpuSparseLayer(std::vector<SparseTable> tables) {
  return std::make_unique<CpuSparseLayer<AnyView>>(std::move(tables));
}

template std::unique_ptr<SparseLayer<View>> NewCpuSparseLayer(std::vector<SparseTable>);
template std::unique_ptr<SparseLayer<RelationView>> NewCpuSparseLayer(std::vector<SparseTable>);

}  // namespace hone::nnue
