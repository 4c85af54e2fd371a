#pragma once

#include <vector>

#include "commentary/branches.h"

namespace hone::commentary {

// The decoder from its tokens to its last layer norm. Every method only queues work.
class Stack {
 public:
  explicit Stack(const Blueprint& blueprint);
  ~Stack();
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;

  // Later passes may refer to the moves of these comments, by their places in this slice.
  void Remember(const Slice& slice, const Matrix& encodings);
  // The result lasts until the next call.
  Matrix Forward(const Slice& slice, float dropout);

  // Where Backward expects the gradient of that result.
  Matrix OutputGradients(const Slice& slice) const { return of_normalised_.Rows(0, slice.rows); }
  // `finishing` is null, unless nothing adds to those gradients after this pass. It then tells them
  // of each stage that is done. The embedding, which is done last, comes first in the layout.
  void Backward(const Slice& slice, float dropout, const Parameters* finishing);

 private:
  struct Stage;

  void AddStage(const Blueprint& blueprint, const std::string& norm, const Weight& bias,
                std::unique_ptr<Branch> branch);

  Device& device_;
  Weight embedding_;
  float embedding_scale_;
  MatrixBuffer token_positions_;
  MatrixBuffer memory_positions_;
  MatrixBuffer memory_;
  // A branch's output, and in the backward pass its gradient.
  MatrixBuffer branch_;
  MatrixBuffer of_normalised_;
  MatrixBuffer of_sum_;
  Scratch scratch_;
  std::vector<Stage> stages_;
};

}  // namespace hone::commentary
