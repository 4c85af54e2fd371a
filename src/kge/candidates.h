#pragma once

#include <optional>

#include "kge/encoder.h"
#include "kge/fused_loss.h"
#include "optim/weight_copy.h"

namespace hone::kge {

// The element type of vectors and scores.
ElementType ScoreType(const Pass& pass);
// How many queries with so many candidates fit into `bytes`; at least one.
int64_t QueriesThatFit(const Pass& pass, bool predicts_relation, int candidates, uint64_t bytes);

// Compares the vectors of a block of queries with the first rows of a table.
class Candidates {
 public:
  // `fuses` needs a training pass with 16-bit scores.
  Candidates(const Pass& pass, Encoder& encoder, bool predicts_relation, int count,
             int64_t capacity, bool fuses = false);

  int count() const { return count_; }
  bool fuses() const { return fused_ != nullptr; }
  // Where the scores of a block lie.
  Matrix Scores(int64_t rows) const;

  // If the copy of the table is only this tensor in 16 bits, leaves its making to the caller.
  std::optional<WeightCopy> HandOverCopy(const Matrix& tensor);

  // These two enclose all the blocks that are scored with one state of the weights, and are
  // themselves enclosed by the encoder's. The blocks share one dropout mask on the table.
  void Prepare();
  void CollectGradients();

  // The columns past count() hold nothing of use.
  Matrix Score(const QueryBlock& block);
  // Call when the scores have been overwritten by their gradients, with zeros in all padding.
  void Backward(const QueryBlock& block);
  // In place of Score, the loss and Backward.
  void RunFused(const LossOp& loss, double* total);

 private:
  Compared Block(int64_t rows) const;
  void CompareBackward(const Compared& block);

  Device& device_;
  Encoder& encoder_;
  bool predicts_relation_;
  int count_;
  Table table_;
  // The table with dropout, or in 16 bits, where either is needed. In 16 bits it has room for the
  // rows that are no candidates.
  MatrixBuffer copy_;
  bool makes_copy_ = false;
  MatrixBuffer copy_gradients_;
  // Where the comparison puts the candidates' gradients.
  Matrix gradients_;
  Write next_write_ = Write::kAdd;
  MatrixBuffer vectors_;
  MatrixBuffer vector_gradients_;
  MatrixBuffer scores_;
  std::unique_ptr<Comparison> comparison_;
  std::unique_ptr<FusedLoss> fused_;
};

}  // namespace hone::kge
