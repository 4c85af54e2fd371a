#pragma once

#include "kge/comparison.h"

namespace hone::kge {

// The element type of vectors and scores.
ElementType ScoreType(const Pass& pass);
// How many queries with so many candidates fit into `bytes`; at least one.
int64_t QueriesThatFit(const Pass& pass, bool predicts_relation, int candidates, uint64_t bytes);

// Compares the vectors of a block of queries with the first rows of a table.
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
  Compared Block(int64_t rows) const;

  Device& device_;
  Encoder& encoder_;
  bool predicts_relation_;
  int count_;
  Table table_;
  // The table with dropout, or in 16 bits, where either is needed.
  MatrixBuffer copy_;
  MatrixBuffer copy_gradients_;
  // Where the comparison puts the candidates' gradients.
  Matrix gradients_;
  Write next_write_ = Write::kAdd;
  MatrixBuffer vectors_;
  MatrixBuffer vector_gradients_;
  MatrixBuffer scores_;
  std::unique_ptr<Comparison> comparison_;
};

}  // namespace hone::kge
