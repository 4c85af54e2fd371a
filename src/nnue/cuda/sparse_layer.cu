#include <bit>
#include <cub/device/device_radix_sort.cuh>

#include "compute/buffer.h"
#include "compute/cuda/map.cuh"
#include "compute/matrix_ops.h"
#include "nnue/cuda/sparse_kernels.cuh"

namespace hone::nnue {
namespace {

constexpr Half kHalfOne = {0x3c00};

// Calls action(pointer), typed as the elements of the matrix are.
template <class Action>
void WithElements(const Matrix& matrix, const Action& action) {
  if (matrix.type == ElementType::kHalf) return action(matrix.HalfRow(0));
  action(matrix.FloatRow(0));
}

// A table that sums over the banks does so for the same rows as the first.
SortKeys OrderOf(const SparseTable& table) {
  return {.bank_rows = table.bank_rows,
          .bank_bits = static_cast<int>(std::bit_width<unsigned>(table.banks() - 1)),
          .first_summed = table.first_summed_row,
          .end_summed = table.first_summed_row + static_cast<int>(table.summed_gradients.rows)};
}

template <class AnyView>
class CudaSparseLayer : public SparseLayer<AnyView> {
 public:
  CudaSparseLayer(Device& device, std::vector<SparseTable> tables)
      : device_(device), tables_(std::move(tables)), order_(OrderOf(tables_.front())) {
    const int64_t rows = tables_.front().weights.rows;
    for (const SparseTable& table : tables_) {
      const bool needs_copy = table.factor || table.grid || table.sums.type != table.weights.type;
      copies_.push_back(needs_copy ? MatrixBuffer(device, rows, table.sums.cols, table.sums.type)
                                   : MatrixBuffer());
    }
    // With one bank, a tensor-core product with the one-hot inputs is twice as fast as sorting.
    const Matrix& sums = tables_.front().sums;
    if (tables_.size() == 1 && rows == kBankRows && sums.type == ElementType::kHalf) {
      one_hot_ = MatrixBuffer(device, sums.rows, kBankRows, ElementType::kHalf);
      return;
    }
    for (Pairs* pairs : {&listed_, &sorted_}) {
      *pairs = {Buffer<uint16_t>(device, sums.rows * kSlots),
                Buffer<uint32_t>(device, sums.rows * kSlots)};
    }
    sort_scratch_ = Buffer<std::byte>(device, SortPairs(sums.rows * kSlots));
    terms_ = Buffer<Term>(device, sums.rows * kSlots);
    rows_ = Buffer<RowGradient>(device, rows);
  }

  void ListCopies(std::vector<WeightCopy>& copies) const override {
    for (size_t i = 0; i < tables_.size(); ++i) {
      const SparseTable& table = tables_[i];
      if (copies_[i]) copies.push_back({table.weights, copies_[i], table.factor, table.grid});
    }
  }

  void HandOver(std::vector<GatheredGradient>& gradients) override {
    stores_all_ = false;
    for (const SparseTable& table : tables_) {
      gradients.push_back({table.weights, rows_.data(), sorted_.view_numbers.data(), table.sums});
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

  void Backward(const AnyView* views, int count, bool is_last) override {
    if (one_hot_) return BackwardByProduct(views, count, is_last);
    const int pairs = count * kSlots;
    ListTerms(views, pairs);
    for (const SparseTable& table : tables_) {
      // A narrow table has few threads a stretch, and needs more stretches to fill the GPU.
      const int stretch = table.sums.cols >= 256 ? 128 : 32;
      WithElements(table.sums, [&]<class Element>(Element* gradients) {
        cuda::Map(device_, {cuda::BlocksFor(pairs, stretch), table.sums.cols},
                  SumRunsOp<Element>{terms_.data(), sorted_.keys.data(), order_.spare(), pairs,
                                     stretch, gradients, table});
      });
      if constexpr (kSlots < AnyView::kSlots) {
        cuda::Map(device_, {count, table.sums.cols},
                  ScatterRestOp<AnyView>{views, table, rows_.data()});
      }
    }
  }

 private:
  static constexpr int kSlots = kSortedSlots<AnyView>;

  struct Pairs {
    Buffer<uint16_t> keys;
    Buffer<uint32_t> view_numbers;
  };

  void BackwardByProduct(const AnyView* views, int count, bool is_last) {
    const SparseTable& table = tables_.front();
    one_hot_.Zero();
    cuda::ForEach(device_, int64_t{count} * AnyView::kSlots,
                  OneHotOp<AnyView>{views, one_hot_, kHalfOne});
    device_.Multiply(Transposed(one_hot_.Rows(0, count)), table.sums.Rows(0, count),
                     table.weight_gradients, Write::kAdd);
    if (is_last && table.summed_gradients) {
      SumShared(device_, table.SummedRowsOf(0), table.summed_gradients);
    }
  }

  void ListTerms(const AnyView* views, int pairs) {
    cuda::ForEach(
        device_, pairs,
        ListPairsOp<AnyView>{views, order_, listed_.keys.data(), listed_.view_numbers.data()});
    SortPairs(pairs);
    const uint16_t* const keys = sorted_.keys.data();
    cuda::ForEach(device_, rows_.size(),
                  FindRunsOp{order_, keys, pairs, stores_all_, rows_.data()});
    cuda::ForEach(
        device_, pairs,
        PlaceTermsOp{order_, keys, sorted_.view_numbers.data(), rows_.data(), terms_.data()});
  }

  // Until there is scratch space, only returns how much is needed.
  size_t SortPairs(int64_t count) {
    size_t bytes = sort_scratch_.size();
    cuda::Check(cub::DeviceRadixSort::SortPairs(
        sort_scratch_.data(), bytes, listed_.keys.data(), sorted_.keys.data(),
        listed_.view_numbers.data(), sorted_.view_numbers.data(), static_cast<int>(count), 0,
        std::bit_width<unsigned>(order_.spare()), cuda::StreamOf(device_)));
    return bytes;
  }

  Device& device_;
  std::vector<SparseTable> tables_;
  SortKeys order_;
  bool stores_all_ = true;
  // Weights plus factor, rounded, in the type of the sums.
  std::vector<MatrixBuffer> copies_;
  MatrixBuffer one_hot_;
  Pairs listed_;
  Pairs sorted_;
  Buffer<std::byte> sort_scratch_;
  Buffer<Term> terms_;
  Buffer<RowGradient> rows_;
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
