#pragma once

#include "kge/encoder.h"

namespace hone::kge {

// Rows of scores, and 16-bit operands of products, are padded to a multiple of this.
inline constexpr int kPadding = 64;

constexpr int64_t Padded(int64_t count) { return (count + kPadding - 1) / kPadding * kPadding; }

// The element type of vectors and scores.
ElementType ScoreType(const Pass& pass);
// How many queries with so many candidates fit into `bytes`; at least one.
int64_t QueriesThatFit(const Pass& pass, bool predicts_relation, int candidates, uint64_t bytes);

// Compares the vectors of a block of queries with the first rows of a table: by one product, or,
// for TransE and RotatE, by distance.
class Candidates {
 public:
  Candidates(const Pass& pass, Encoder& encoder, bool predicts_relation, int count,
             int64_t capacity);

  int count() const { return count_; }

  // These two enclose all the blocks that are scored with one state of the weights, and are
  // themselves enclosed by the encoder's. The blocks share one dropout mask on the table.
  void Prepare();
  void CollectGradients();

  // The columns past count() hold nothing of use.
  Matrix Score(const QueryBlock& block);
  // Call when the scores have been overwritten by their gradients, with zeros in all padding.
  void Backward(const QueryBlock& block);

 private:
  Matrix Scores(int64_t rows) const { return scores_.Rows(0, rows).Cols(0, Padded(count_)); }
  void MultiplyBackward(int64_t rows, const Matrix& operand_gradients);
  void DistanceBackward(int64_t rows, const Matrix& operand_gradients);

  Device& device_;
  Architecture net_;
  Encoder& encoder_;
  bool predicts_relation_;
  int count_;
  Table table_;
  // The table with dropout, or in 16 bits, where either is needed.
  MatrixBuffer copy_;
  MatrixBuffer copy_gradients_;
  Matrix operand_;
  Write next_write_ = Write::kAdd;
  MatrixBuffer vectors_;
  MatrixBuffer vector_gradients_;
  MatrixBuffer scores_;
  MatrixBuffer distance_sums_;
};

}  // namespace hone::kge
