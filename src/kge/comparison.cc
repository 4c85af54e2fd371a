#include "kge/comparison.h"

#include "compute/map.h"
#include "compute/matrix_ops.h"
#include "kge/distance_kernels.h"
#include "kge/encoder.h"

namespace hone::kge {
namespace {

class DotProducts : public Comparison {
 public:
  DotProducts(Device& device, const Matrix& candidates)
      : device_(device), candidates_(candidates) {}

  void Forward(const Compared& block) override {
    device_.Multiply(block.vectors, Transposed(candidates_), block.scores.Cols(0, candidates_.rows),
                     Write::kAssign);
  }

  void Backward(const Compared& block, const Matrix& gradients, Write write) override {
    device_.Multiply(block.scores.Cols(0, candidates_.rows), candidates_, block.vector_gradients,
                     Write::kAssign);
    const auto add_rows = [&](int first, int count) {
      if (count == 0) return;
      device_.Multiply(Transposed(block.scores.Cols(first, count)), block.vectors,
                       gradients.Rows(first, count), write);
    };
    // Where the gradients have no padding, their last few rows get a product of their own.
    const auto all = static_cast<int>(gradients.rows);
    const int ragged = block.scores.type == ElementType::kHalf ? all % kTensorCoreSide : 0;
    add_rows(0, all - ragged);
    add_rows(all - ragged, ragged);
  }

 private:
  Device& device_;
  Matrix candidates_;
};

// |v - c|^2 = |v|^2 + |c|^2 - 2 v.c. With w = a score's gradient / its distance, a vector's
// gradient is the sum of w c - w v, and a candidate's that of w v - w c. The terms of both
// differences partly cancel, so the products keep all their bits.
class L2Distances : public Comparison {
 public:
  L2Distances(const Pass& pass, const Matrix& candidates, int64_t capacity)
      : device_(pass.device),
        candidates_(candidates),
        products_(device_, candidates),
        vector_squares_(device_, capacity),
        candidate_squares_(device_, Padded(candidates.rows)) {
    if (!pass.training) return;
    distances_ = MatrixBuffer(device_, capacity, Padded(candidates.rows));
    row_sums_ = Buffer<float>(device_, capacity);
    column_sums_ = Buffer<double>(device_, distances_.cols);
  }

  void Prepare() override { SumSquares(candidates_, candidate_squares_); }

  void Forward(const Compared& block) override {
    const ExactProducts exact(device_);
    products_.Forward(block);
    SumSquares(block.vectors, vector_squares_);
    Map(device_, {block.scores.rows, block.scores.cols},
        L2FromProductsOp{block.vectors, candidates_, vector_squares_.data(),
                         candidate_squares_.data(), block.scores, distances_,
                         !device_.is_gpu() || (block.vectors.aligned() && candidates_.aligned())});
  }

  void Backward(const Compared& block, const Matrix& gradients, Write write) override {
    const ExactProducts exact(device_);
    SumRows(device_, {block.scores.rows, block.scores.cols},
            L2WeightsOp{block.scores, distances_, vector_squares_.data()}, row_sums_.data());
    ColumnSums(device_, block.scores, column_sums_.data());
    products_.Backward(block, gradients, write);
    Map(device_, {block.vectors.rows, block.vectors.cols},
        SubtractRowsOp<float>{block.vectors, row_sums_.data(), block.vector_gradients});
    Map(device_, {candidates_.rows, candidates_.cols},
        SubtractRowsOp<double>{candidates_, column_sums_.data(), gradients});
  }

 private:
  void SumSquares(const Matrix& matrix, const Buffer<float>& sums) {
    SumRows(device_, {matrix.rows, matrix.cols}, SquaresOp{matrix}, sums.data());
  }

  Device& device_;
  Matrix candidates_;
  DotProducts products_;
  Buffer<float> vector_squares_;
  Buffer<float> candidate_squares_;
  MatrixBuffer distances_;
  Buffer<float> row_sums_;
  Buffer<double> column_sums_;
};

// RotatE's distances for each relation, from the differences of each pair.
class RotatedDistances : public Comparison {
 public:
  RotatedDistances(const Pass& pass, const Matrix& candidates, int64_t capacity)
      : device_(pass.device),
        candidates_(candidates),
        half_(pass.net.half_width()),
        norm_(pass.net.distance_norm),
        sums_(device_, capacity, candidates.rows) {}

  void Forward(const Compared& block) override {
    SumRows(device_, {block.scores.rows * sums_.cols, half_}, DistanceTermsOp{Of(block)},
            sums_.FloatRow(0));
    Finish(block, false);
  }

  void Backward(const Compared& block, const Matrix& gradients, Write write) override {
    if (norm_ == 2) Finish(block, true);
    Map(device_, {block.scores.rows, half_},
        DistanceByVectorOp{Of(block), block.scores, block.vector_gradients});
    Map(device_, {candidates_.rows, half_},
        DistanceByCandidateOp{Of(block), block.scores, gradients, write == Write::kAdd});
  }

 private:
  Differences Of(const Compared& block) const { return {block.vectors, candidates_, half_, norm_}; }
  void Finish(const Compared& block, bool backward) {
    Map(device_, {block.scores.rows, sums_.cols},
        FinishDistanceOp{sums_, block.scores, norm_, backward});
  }

  Device& device_;
  Matrix candidates_;
  int half_;
  int norm_;
  MatrixBuffer sums_;
};

}  // namespace

std::unique_ptr<Comparison> NewComparison(const Pass& pass, bool predicts_relation,
                                          const Matrix& candidates, int64_t capacity) {
  const Architecture& net = pass.net;
  if (!net.is_distance()) return std::make_unique<DotProducts>(pass.device, candidates);
  if (predicts_relation && net.scorer == Scorer::kRotatE) {
    return std::make_unique<RotatedDistances>(pass, candidates, capacity);
  }
  if (net.distance_norm == 2) return std::make_unique<L2Distances>(pass, candidates, capacity);
  if constexpr (kBuiltWithCuda) {
    if (pass.device.is_gpu()) return NewGpuL1Comparison(pass.device, candidates, net.half_width());
  }
  return NewCpuL1Comparison(pass.device, candidates, net.half_width());
}

}  // namespace hone::kge
