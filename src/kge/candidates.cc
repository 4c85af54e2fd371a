#include "kge/candidates.h"

#include <algorithm>
#include <functional>

#include "base/round_up.h"
#include "compute/map.h"
#include "kge/candidate_kernels.h"
#include "kge/loss_kernels.h"

namespace hone::kge {
namespace {

// Rows that lie a large power of two apart compete for the same few lines of a CPU's cache.
int ScoreStride(int candidates) {
  const auto padded = static_cast<int>(Padded(candidates));
  return padded % (4 * kPadding) == 0 ? padded + kPadding : padded;
}

Dropout::Use UseOf(bool predicts_relation) {
  return predicts_relation ? Dropout::kRelationCandidates : Dropout::kEntityCandidates;
}

// The first rows of a table's gradients. For tensor cores they run on into what follows them among
// the parameters, if anything does: the scores' padding adds only zeros there.
Matrix OwnGradients(const Pass& pass, const Matrix& table, int count) {
  const int rounded = RoundUp(count, kTensorCoreSide);
  const Buffer<float>& all = pass.parameters.gradients;
  const bool has_room = !std::less()(table.FloatRow(0), all.data()) &&
                        !std::less()(all.data() + all.size(), table.FloatRow(rounded));
  return table.Rows(0, ScoreType(pass) == ElementType::kHalf && has_room ? rounded : count);
}

MatrixBuffer NewFactor(const Pass& pass, int64_t rows, int cols, bool fuses) {
  if (!fuses) return {pass.device, rows, cols, ScoreType(pass)};
  MatrixBuffer factor(pass.device, RoundUp(rows, FusedLoss::kTileSide), Padded(cols),
                      ScoreType(pass));
  factor.rows = rows;
  factor.cols = cols;
  return factor;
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
                       int64_t capacity, bool fuses)
    : device_(pass.device),
      encoder_(encoder),
      predicts_relation_(predicts_relation),
      count_(count),
      table_(predicts_relation ? encoder.relation_candidates() : pass.entities()),
      vectors_(NewFactor(pass, capacity, VectorWidth(pass.net, predicts_relation), fuses)) {
  const int64_t rows = capacity + (fuses ? FusedLoss::kSpareRows : 0);
  scores_ = MatrixBuffer(device_, rows, ScoreStride(count), vectors_.type);
  const bool is_half = vectors_.type == ElementType::kHalf;
  const bool drops = table_.dropout.rate > 0;
  makes_copy_ = is_half || drops;
  if (makes_copy_) {
    copy_ =
        NewFactor(pass, is_half ? Padded(table_.weights.rows) : count, table_.weights.cols, fuses);
  }
  const Matrix compared =
      copy_ ? copy_.Rows(0, is_half ? Padded(count) : count) : table_.weights.Rows(0, count);
  if (drops) copy_gradients_ = MatrixBuffer(device_, compared.rows, compared.cols);
  if (pass.training) {
    vector_gradients_ = MatrixBuffer(device_, rows, vectors_.cols);
    gradients_ = drops ? copy_gradients_.Rows(0, compared.rows)
                       : OwnGradients(pass, table_.gradients, count);
  }
  comparison_ = NewComparison(pass, predicts_relation, compared, capacity);
  if constexpr (kBuiltWithCuda) {
    if (fuses) fused_ = NewFusedLoss(device_, compared, capacity);
  }
}

std::optional<WeightCopy> Candidates::HandOverCopy(const Matrix& tensor) {
  // The update takes a copied table by rows, which is slower unless they are whole lanes.
  if (!copy_ || copy_gradients_ || tensor.data != table_.weights.data || !tensor.aligned()) {
    return {};
  }
  makes_copy_ = false;
  return WeightCopy{tensor, copy_};
}

void Candidates::Prepare() {
  if (makes_copy_) {
    Map(device_, {count_, copy_.cols}, CopyCandidatesOp{table_, UseOf(predicts_relation_), copy_});
  }
  comparison_->Prepare();
  next_write_ = copy_gradients_ ? Write::kAssign : Write::kAdd;
}

void Candidates::CollectGradients() {
  if (!copy_gradients_) return;
  Map(device_, {count_, copy_.cols},
      CopyCandidatesBackwardOp{table_, UseOf(predicts_relation_), copy_gradients_});
}

Matrix Candidates::Scores(int64_t rows) const {
  return scores_.Rows(0, rows).Cols(0, Padded(count_));
}

Compared Candidates::Block(int64_t rows) const {
  return {vectors_.Rows(0, rows), Scores(rows), vector_gradients_.Rows(0, rows)};
}

void Candidates::CompareBackward(const Compared& block) {
  comparison_->Backward(block, gradients_, std::exchange(next_write_, Write::kAdd));
}

Matrix Candidates::Score(const QueryBlock& block) {
  const Compared compared = Block(block.rows);
  encoder_.Forward(block, predicts_relation_, compared.vectors);
  comparison_->Forward(compared);
  return compared.scores;
}

void Candidates::Backward(const QueryBlock& block) {
  const Compared compared = Block(block.rows);
  CompareBackward(compared);
  encoder_.Backward(block, predicts_relation_, compared.vector_gradients);
}

void Candidates::RunFused(const LossOp& loss, double* total) {
  const Compared compared = Block(loss.block.rows);
  encoder_.Forward(loss.block, predicts_relation_, compared.vectors);
  fused_->Run(loss, compared, total, [&](const Compared& factors) { CompareBackward(factors); });
  encoder_.Backward(loss.block, predicts_relation_, compared.vector_gradients);
}

}  // namespace hone::kge
