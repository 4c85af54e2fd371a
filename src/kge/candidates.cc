#include "kge/candidates.h"

#include <algorithm>

#include "compute/map.h"
#include "kge/candidate_kernels.h"

namespace hone::kge {
namespace {

// Tensor cores want the sides of a 16-bit product in multiples of this.
constexpr int kTensorCoreSide = 8;

// Rows that lie a large power of two apart compete for the same few lines of a CPU's cache.
int ScoreStride(int candidates) {
  const auto padded = static_cast<int>(Padded(candidates));
  return padded % (4 * kPadding) == 0 ? padded + kPadding : padded;
}

Dropout::Use UseOf(bool predicts_relation) {
  return predicts_relation ? Dropout::kRelationCandidates : Dropout::kEntityCandidates;
}

}  // namespace

ElementType ScoreType(const Pass& pass) {
  // ConvE's rows have an odd length, at which 16-bit products gain nothing.
  const bool may_round =
      pass.training && !pass.net.is_distance() && pass.net.scorer != Scorer::kConvE;
  return may_round ? pass.device.operand_type() : ElementType::kFloat;
}

int64_t QueriesThatFit(const Pass& pass, bool predicts_relation, int candidates, uint64_t bytes) {
  const int64_t score_bytes = int64_t{ScoreStride(candidates)} * SizeOf(ScoreType(pass));
  const int64_t each = score_bytes * (pass.net.is_distance() ? 2 : 1) +
                       2 * sizeof(float) * VectorWidth(pass.net, predicts_relation) +
                       EncoderBytesPerQuery(pass.net);
  const int64_t fit = bytes / each;
  return fit >= kPadding ? fit / kPadding * kPadding : std::max<int64_t>(fit, 1);
}

Candidates::Candidates(const Pass& pass, Encoder& encoder, bool predicts_relation, int count,
                       int64_t capacity)
    : device_(pass.device),
      net_(pass.net),
      encoder_(encoder),
      predicts_relation_(predicts_relation),
      count_(count),
      table_(predicts_relation ? encoder.relation_candidates() : pass.entities()),
      operand_(table_.weights.Rows(0, count)),
      vectors_(device_, capacity, VectorWidth(net_, predicts_relation), ScoreType(pass)),
      scores_(device_, capacity, ScoreStride(count), vectors_.type) {
  const bool is_half = vectors_.type == ElementType::kHalf;
  const bool drops = table_.dropout.rate > 0;
  if (is_half || drops) {
    copy_ = MatrixBuffer(device_, is_half ? Padded(count) : count, operand_.cols, vectors_.type);
    operand_ = copy_.Rows(0, copy_.rows);
  }
  if (drops) copy_gradients_ = MatrixBuffer(device_, copy_.rows, copy_.cols);
  if (pass.training) vector_gradients_ = MatrixBuffer(device_, capacity, vectors_.cols);
  if (net_.is_distance()) distance_sums_ = MatrixBuffer(device_, capacity, count);
}

void Candidates::Prepare() {
  if (copy_) {
    Map(device_, {count_, copy_.cols}, CopyCandidatesOp{table_, UseOf(predicts_relation_), copy_});
  }
  next_write_ = copy_gradients_ ? Write::kAssign : Write::kAdd;
}

void Candidates::CollectGradients() {
  if (!copy_gradients_) return;
  Map(device_, {count_, copy_.cols},
      CopyCandidatesBackwardOp{table_, UseOf(predicts_relation_), copy_gradients_});
}

Matrix Candidates::Score(const QueryBlock& block) {
  const Matrix vectors = vectors_.Rows(0, block.rows);
  const Matrix scores = Scores(block.rows);
  encoder_.Forward(block, predicts_relation_, vectors);
  if (net_.is_distance()) {
    const Differences differences = {vectors, operand_, net_.half_width(), net_.distance_norm};
    SumRows(device_, {block.rows * count_, differences.half}, DistanceTermsOp{differences},
            distance_sums_.FloatRow(0));
    Map(device_, {block.rows, count_},
        FinishDistanceOp{distance_sums_, scores, net_.distance_norm, false});
  } else {
    device_.Multiply(vectors, Transposed(operand_), scores.Cols(0, operand_.rows), Write::kAssign);
  }
  return scores;
}

void Candidates::Backward(const QueryBlock& block) {
  const Matrix gradients = copy_gradients_ ? copy_gradients_.Rows(0, copy_gradients_.rows)
                                           : table_.gradients.Rows(0, count_);
  if (net_.is_distance()) {
    DistanceBackward(block.rows, gradients);
  } else {
    MultiplyBackward(block.rows, gradients);
  }
  next_write_ = Write::kAdd;
  encoder_.Backward(block, predicts_relation_, vector_gradients_.Rows(0, block.rows));
}

void Candidates::MultiplyBackward(int64_t rows, const Matrix& operand_gradients) {
  const Matrix slopes = Scores(rows);
  device_.Multiply(slopes.Cols(0, operand_.rows), operand_, vector_gradients_.Rows(0, rows),
                   Write::kAssign);
  const auto add_rows = [&](int first, int count) {
    if (count == 0) return;
    device_.Multiply(Transposed(slopes.Cols(first, count)), vectors_.Rows(0, rows),
                     operand_gradients.Rows(first, count), next_write_);
  };
  // The table's own gradients have no padding, so its last few rows get a product of their own.
  const auto all = static_cast<int>(operand_gradients.rows);
  const int ragged = slopes.type == ElementType::kHalf ? all % kTensorCoreSide : 0;
  add_rows(0, all - ragged);
  add_rows(all - ragged, ragged);
}

void Candidates::DistanceBackward(int64_t rows, const Matrix& operand_gradients) {
  const Matrix slopes = Scores(rows);
  const Differences differences = {vectors_.Rows(0, rows), operand_, net_.half_width(),
                                   net_.distance_norm};
  if (net_.distance_norm == 2) {
    Map(device_, {rows, count_}, FinishDistanceOp{distance_sums_, slopes, 2, true});
  }
  Map(device_, {rows, differences.half},
      DistanceByVectorOp{differences, slopes, vector_gradients_});
  Map(device_, {count_, differences.half},
      DistanceByCandidateOp{differences, slopes, operand_gradients, next_write_ == Write::kAdd});
}

}  // namespace hone::kge
