#include <algorithm>
#include <cmath>

#include "compute/buffer.h"
#include "kge/cuda/fused_softmax.cuh"

namespace hone::kge {
namespace {

struct SigmoidEpilogue : Epilogue {
  // Unrolled over a thread's registers, the logarithms would outgrow the instruction cache.
  static constexpr bool kReadsShared = true;

  __device__ __forceinline__ static float Shift(int64_t /*row*/) { return 0; }

  __device__ __forceinline__ float Apply(const ScoreTile& /*tile*/, const TileMemory& memory,
                                         TileCorner corner) const {
    constexpr int kPacksInRow = ScoreTile::kSide / Eight::kSize;
    const int col = threadIdx.x % kPacksInRow * Eight::kSize;
    if (corner.col + col >= loss.scores.cols) return 0;
    const int64_t rows = std::min(loss.block.rows - corner.row, int64_t{ScoreTile::kSide});
    float sum = 0;
#pragma unroll 2
    for (int row = threadIdx.x / kPacksInRow; row < rows;
         row += ScoreTile::kThreads / kPacksInRow) {
      const TileQuery& query = memory.queries[row];
      sum += query.weight *
             Sum(loss.Sigmoid(RowAt(corner.row + row), corner.col + col,
                              Eight::Load(&memory.scores[row][col]), query.target.uniform,
                              query.weight * loss.gradient_scale));
    }
    return sum;
  }
};

struct SubtractAnswersOp {
  LossOp loss;

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t index) const {
    if (loss.block.IsPadding(index)) return 0;
    const AnswerRange range = loss.labels.ranges[loss.block.Id(index)];
    loss.SubtractAnswers(ScoreRow<Lane, Team>{team, loss.scores, index, loss.candidates}, range,
                         loss.TargetOf(range), range.weight * loss.gradient_scale);
    return 0;
  }
};

// With the answer's element at least this, rounding all the subnormal ones, each by up to 2^-25,
// changes a row by less than one rounding of its sum.
float AnswerExponent(int candidates) {
  return std::log(std::max(2.0F, candidates * kSmallestNormal));
}

// The spare rows of the scores and of the vectors share the size of a sum over the block. A power
// of two is exact in 16 bits.
float SpareLevel(const LossOp& loss) {
  const double wanted = kHalfGradientScale * std::sqrt(loss.block.rows) / loss.candidates;
  return std::min<float>(std::exp2(std::ceil(std::log2(wanted))), float{kLargestStored});
}

Matrix WithPadding(const Matrix& factor) { return factor.Cols(0, static_cast<int>(factor.stride)); }

class TiledLoss : public FusedLoss {
 public:
  TiledLoss(Device& device, const Matrix& candidates, int64_t capacity)
      : device_(device),
        candidates_(WithPadding(candidates)),
        answer_scores_(device, capacity),
        parts_(device, capacity * candidates.rows / SoftmaxPart::kCols),
        scaled_vectors_(device, capacity + kSpareRows, candidates_.cols, ElementType::kHalf),
        own_factors_(device, capacity),
        spare_factors_(device, capacity, 1, ElementType::kHalf) {}

  void Run(const LossOp& loss, const Compared& block, double* total,
           FunctionRef<void(const Compared&)> backward) override {
    const Epilogue epilogue = {loss, WithPadding(block.vectors), candidates_};
    if (loss.loss == Loss::kBce) {
      RunTiles(device_, SigmoidEpilogue{epilogue}, total);
      cuda::ForEachRow(device_, {block.scores.rows, block.scores.cols}, SubtractAnswersOp{loss});
      backward(block);
      return;
    }
    const RowFactors factors = {
        own_factors_.data(),
        loss.smoothing > 0 ? spare_factors_.Rows(0, loss.block.rows) : Matrix(), SpareLevel(loss)};
    backward(Softmax(epilogue, block, factors, total));
    cuda::Map(device_, {block.vectors.rows, block.vectors.cols},
              ScaleGradientsOp{block.vector_gradients, factors});
  }

 private:
  // Returns the factors of the backward products.
  Compared Softmax(const Epilogue& epilogue, const Compared& block, const RowFactors& factors,
                   double* total) {
    const LossOp& loss = epilogue.loss;
    cuda::SumRows(device_, {loss.block.rows, candidates_.cols},
                  FirstAnswerOp{loss.block, loss.labels, epilogue.vectors, candidates_},
                  answer_scores_.data());
    RunTiles(device_,
             SoftmaxEpilogue{epilogue, answer_scores_.data(), AnswerExponent(loss.candidates),
                             parts_.data()},
             total);
    const int64_t rows = loss.block.rows + (factors.spare ? kSpareRows : 0);
    cuda::ForEachRow(
        device_, {rows, block.scores.cols},
        FinishSoftmaxOp{loss, parts_.data(), epilogue.vectors, scaled_vectors_, factors}, total);
    const Matrix scaled = scaled_vectors_.Rows(0, rows).Cols(0, block.vectors.cols);
    if (factors.spare) {
      device_.Multiply(Transposed(factors.spare), block.vectors,
                       scaled.Rows(loss.block.rows, kSpareRows), Write::kAssign);
    }
    return {scaled, block.scores.Rows(0, rows), block.vector_gradients.Rows(0, rows)};
  }

  Device& device_;
  Matrix candidates_;
  Buffer<float> answer_scores_;
  Buffer<SoftmaxPart> parts_;
  MatrixBuffer scaled_vectors_;
  Buffer<float> own_factors_;
  MatrixBuffer spare_factors_;
};

}  // namespace

std::unique_ptr<FusedLoss> NewFusedLoss(Device& gpu, const Matrix& candidates, int64_t capacity) {
  return std::make_unique<TiledLoss>(gpu, candidates, capacity);
}

}  // namespace hone::kge
