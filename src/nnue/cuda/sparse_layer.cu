#include <bit>
#include <cub/device/device_radix_sort.cuh>

#include "compute/buffer.h"
#include "compute/cuda/map.cuh"
#include "nnue/sparse_layer.h"

namespace hone::nnue {
namespace {

// Loads that a thread keeps in flight.
constexpr int kUnroll = 4;
// The slots of a view that go through the sort. In real games a view has 32 relations on average,
// and under 1% of them lie beyond this.
template <class AnyView>
constexpr int kSortedSlots = AnyView::kSlots < 64 ? AnyView::kSlots : 64;
constexpr Half kHalfOne = {0x3c00};

// A thread sums one lane of the rows of one view.
template <class AnyView, class Element>
struct GatherOp {
  const AnyView* views;
  const Element* weights;
  SparseTable table;

  template <class Lane>
  HONE_INLINE void At(int64_t number, int col) const {
    const AnyView& view = views[number];
    const Matrix& sums = table.sums;
    const Element* bank = weights + int64_t{view.bank} * table.bank_rows * sums.cols + col;
    Lane sum = 0.0F;
    if (table.adds) sum = sums.Load<Lane>(number, col);
    if (table.bias) sum = table.grid.Nearest(Lane::Load(table.bias.FloatRow(0) + col));
#pragma unroll kUnroll
    for (uint32_t i = 0; i < view.count; ++i) {
      sum = sum + Lane::Load(bank + view.rows[i] * sums.cols);
    }
    sums.Store(number, col, sum);
  }
};

// Every view fills all its sorted slots, so that the work has one size whatever the positions are.
// The spare ones get a row past the table, and so sort to the end.
template <class AnyView>
struct ListPairsOp {
  const AnyView* views;
  uint16_t* rows;
  uint32_t* view_numbers;
  int bank_rows;
  uint16_t no_row;

  HONE_INLINE void operator()(int64_t pair) const {
    const AnyView& view = views[pair / kSortedSlots<AnyView>];
    const uint32_t slot = pair % kSortedSlots<AnyView>;
    rows[pair] = slot < view.count ? view.bank * bank_rows + view.rows[slot] : no_row;
    view_numbers[pair] = pair / kSortedSlots<AnyView>;
  }
};

// A thread walks a stretch of the sorted pairs and sums one lane of each run of a row in
// registers. Only its first and last runs can be shared with other threads and need atomics.
template <class Element>
struct SumRunsOp {
  const uint16_t* rows;
  const uint32_t* view_numbers;
  int64_t pairs;
  int stretch;
  const Element* view_gradients;
  Matrix totals;

  template <class Lane>
  HONE_INLINE void At(int64_t number, int col) const {
    const int64_t begin = number * stretch;
    const int64_t end = begin + stretch < pairs ? begin + stretch : pairs;
    const int first_row = rows[begin];
    int row = first_row;
    Lane sum = 0.0F;
    for (int64_t pair = begin; pair < end && row < totals.rows; pair += kUnroll) {
      int next_rows[kUnroll];
      Lane gradients[kUnroll];
#pragma unroll
      for (int i = 0; i < kUnroll; ++i) {
        next_rows[i] = rows[pair + i];
        gradients[i] =
            Lane::Load(view_gradients + int64_t{view_numbers[pair + i]} * totals.cols + col);
      }
#pragma unroll
      for (int i = 0; i < kUnroll; ++i) {
        if (next_rows[i] != row) {
          float* const total = totals.FloatRow(row) + col;
          if (row == first_row) {
            sum.AddTo(total);
          } else {
            (Lane::Load(total) + sum).Store(total);
          }
          row = next_rows[i];
          sum = 0.0F;
        }
        sum = sum + gradients[i];
      }
    }
    if (row < totals.rows) sum.AddTo(totals.FloatRow(row) + col);
  }
};

// A thread adds one lane of a view's gradient to the rows that were left out of the sort.
template <class AnyView>
struct ScatterRestOp {
  const AnyView* views;
  SparseTable table;

  template <class Lane>
  HONE_INLINE void At(int64_t number, int col) const {
    const AnyView& view = views[number];
    if (view.count <= kSortedSlots<AnyView>) return;
    const Lane gradient = table.sums.Load<Lane>(number, col);
    for (uint32_t i = kSortedSlots<AnyView>; i < view.count; ++i) {
      const int64_t row = int64_t{view.bank} * table.bank_rows + view.rows[i];
      gradient.AddTo(table.weight_gradients.FloatRow(row) + col);
    }
  }
};

template <class AnyView>
struct OneHotOp {
  const AnyView* views;
  Matrix one_hot;
  Half one;

  HONE_INLINE void operator()(int64_t pair) const {
    const AnyView& view = views[pair / AnyView::kSlots];
    const uint32_t slot = pair % AnyView::kSlots;
    if (slot < view.count) one_hot.HalfRow(pair / AnyView::kSlots)[view.rows[slot]] = one;
  }
};

// Calls action(pointer), typed as the elements of the matrix are.
template <class Action>
void WithElements(const Matrix& matrix, const Action& action) {
  if (matrix.type == ElementType::kHalf) return action(matrix.HalfRow(0));
  action(matrix.FloatRow(0));
}

template <class AnyView>
class CudaSparseLayer : public SparseLayer<AnyView> {
 public:
  CudaSparseLayer(Device& device, std::vector<SparseTable> tables)
      : device_(device), tables_(std::move(tables)), no_row_(tables_.front().weights.rows) {
    for (const SparseTable& table : tables_) {
      const bool needs_copy = table.factor || table.grid || table.sums.type != table.weights.type;
      copies_.push_back(needs_copy ? MatrixBuffer(device, no_row_, table.sums.cols, table.sums.type)
                                   : MatrixBuffer());
    }
    // With one bank, a tensor-core product with the one-hot inputs is twice as fast as sorting.
    const Matrix& sums = tables_.front().sums;
    if (tables_.size() == 1 && no_row_ == kBankRows && sums.type == ElementType::kHalf) {
      one_hot_ = MatrixBuffer(device, sums.rows, kBankRows, ElementType::kHalf);
      return;
    }
    for (Pairs* pairs : {&listed_, &sorted_}) {
      *pairs = {Buffer<uint16_t>(device, sums.rows * kSlots),
                Buffer<uint32_t>(device, sums.rows * kSlots)};
    }
    sort_scratch_ = Buffer<std::byte>(device, SortPairs(sums.rows * kSlots));
  }

  void Prepare() override {
    for (size_t i = 0; i < tables_.size(); ++i) {
      const SparseTable& table = tables_[i];
      if (copies_[i]) AddAndRound(device_, table.weights, table.factor, table.grid, copies_[i]);
    }
  }

  void Forward(const AnyView* views, int count) override {
    for (size_t i = 0; i < tables_.size(); ++i) {
      const SparseTable& table = tables_[i];
      WithElements(copies_[i] ? copies_[i] : table.weights, [&]<class Element>(Element* weights) {
        cuda::Map(device_, {count, table.sums.cols},
                  GatherOp<AnyView, Element>{views, weights, table});
      });
    }
  }

  void Backward(const AnyView* views, int count) override {
    if (one_hot_) return BackwardByProduct(views, count);
    const int64_t pairs = int64_t{count} * kSlots;
    cuda::ForEach(device_, pairs,
                  ListPairsOp<AnyView>{views, listed_.rows.data(), listed_.view_numbers.data(),
                                       tables_.front().bank_rows, no_row_});
    SortPairs(pairs);
    for (const SparseTable& table : tables_) {
      // A narrow table has few threads a stretch, and needs more stretches to fill the GPU.
      const int stretch = table.sums.cols >= 256 ? 128 : 32;
      WithElements(table.sums, [&]<class Element>(Element* gradients) {
        cuda::Map(device_, {cuda::BlocksFor(pairs, stretch), table.sums.cols},
                  SumRunsOp<Element>{sorted_.rows.data(), sorted_.view_numbers.data(), pairs,
                                     stretch, gradients, table.weight_gradients});
      });
      if constexpr (kSlots < AnyView::kSlots)
        cuda::Map(device_, {count, table.sums.cols}, ScatterRestOp<AnyView>{views, table});
    }
  }

 private:
  static constexpr int kSlots = kSortedSlots<AnyView>;
  static_assert(kSlots % kUnroll == 0);

  struct Pairs {
    Buffer<uint16_t> rows;
    Buffer<uint32_t> view_numbers;
  };

  void BackwardByProduct(const AnyView* views, int count) {
    const SparseTable& table = tables_.front();
    one_hot_.Zero();
    cuda::ForEach(device_, int64_t{count} * AnyView::kSlots,
                  OneHotOp<AnyView>{views, one_hot_, kHalfOne});
    device_.Multiply(Transposed(one_hot_.Rows(0, count)), table.sums.Rows(0, count),
                     table.weight_gradients, Write::kAdd);
  }

  // Until there is scratch space, only returns how much is needed.
  size_t SortPairs(int64_t count) {
    size_t bytes = sort_scratch_.size();
    cuda::Check(cub::DeviceRadixSort::SortPairs(
        sort_scratch_.data(), bytes, listed_.rows.data(), sorted_.rows.data(),
        listed_.view_numbers.data(), sorted_.view_numbers.data(), static_cast<int>(count), 0,
        std::bit_width(no_row_), cuda::StreamOf(device_)));
    return bytes;
  }

  Device& device_;
  std::vector<SparseTable> tables_;
  uint16_t no_row_;
  // Weights plus factor, rounded, in the type of the sums.
  std::vector<MatrixBuffer> copies_;
  MatrixBuffer one_hot_;
  Pairs listed_;
  Pairs sorted_;
  Buffer<std::byte> sort_scratch_;
};

}  // namespace

template <class AnyView>
std::unique_ptr<SparseLayer<AnyView>> NewCudaSparseLayer(Device& device,
                                                         std::vector<SparseTable> tables) {
  return std::make_unique<CudaSparseLayer<AnyView>>(device, std::move(tables));
}

template std::unique_ptr<SparseLayer<View>> NewCudaSparseLayer(Device&, std::vector<SparseTable>);
template std::unique_ptr<SparseLayer<RelationView>> NewCudaSparseLayer(Device&,
                                                                       std::vector<SparseTable>);

}  // namespace hone::nnue
