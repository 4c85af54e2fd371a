#pragma once

#include <memory>

#include "compute/buffer.h"

namespace hone::kge {

struct Pass;

// Rows of scores, and 16-bit operands of products, are padded to a multiple of this.
inline constexpr int kPadding = 64;

constexpr int64_t Padded(int64_t count) { return (count + kPadding - 1) / kPadding * kPadding; }

// Tensor cores want the sides of a 16-bit product in multiples of this.
inline constexpr int kTensorCoreSide = 8;

// A block of queries, with a row for each.
struct Compared {
  Matrix vectors;
  // Padded. Backward, they are the scores' gradients, with zeros in the padding.
  Matrix scores;
  Matrix vector_gradients = {};
};

// Scores each vector of a block against each row of a fixed matrix of candidates.
class Comparison {
 public:
  virtual ~Comparison() = default;

  // Call whenever the candidates have changed.
  virtual void Prepare() {}
  virtual void Forward(const Compared& block) = 0;
  // Follows the Forward of the same block, and may overwrite its scores.
  virtual void Backward(const Compared& block, const Matrix& candidate_gradients, Write write) = 0;
};

// A dot product, or for TransE and RotatE minus a distance, in blocks of up to `capacity` rows.
std::unique_ptr<Comparison> NewComparison(const Pass& pass, bool predicts_relation,
                                          const Matrix& candidates, int64_t capacity);

// For NewComparison. The candidates are complex if they are wider than `half`.
std::unique_ptr<Comparison> NewCpuL1Comparison(Device& device, const Matrix& candidates, int half);
std::unique_ptr<Comparison> NewGpuL1Comparison(Device& device, const Matrix& candidates, int half);

}  // namespace hone::kge
