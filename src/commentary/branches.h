#pragma once

// What a layer adds to the residual stream: self-attention, attention over the memory, and the
// feed-forward network.

#include <map>
#include <memory>

#include "commentary/packed.h"
#include "commentary/weights.h"

namespace hone::commentary {

// What the parts of a stack are built from.
struct Blueprint {
  Device& device;
  DecoderShape shape;
  const DecoderWeights& weights;
  // Where backward passes add, shaped like DecoderWeights::gradients; empty if there are none.
  Matrix gradients;
  // The most that a slice holds.
  int comments;
  int64_t rows;
  // The tokens of a comment that go through one pass, on average.
  double mean_length = 1;
  // Each pass takes one more token of each comment, and caches its keys.
  bool generates = false;

  Weight Find(const std::string& name) const { return weights.Find(name, gradients); }
  MatrixBuffer Operands(int64_t row_count, int cols) const {
    return {device, row_count, cols, device.operand_type()};
  }
};

// Memory that the branches of a stack use in turn.
class Scratch {
 public:
  // Operands for the gradients of a branch's inner results, by their size.
  enum Use { kNarrow, kWide, kOther, kUseCount };

  explicit Scratch(const Blueprint& blueprint);

  // Room for a result that the backward pass reads. If there is none, all who ask for one name get
  // the same room, which then stays in the cache.
  Matrix Activations(const std::string& name, int64_t rows, int cols, ElementType type);
  // Operands, with a row for each row of a slice.
  Matrix Activations(const std::string& name, int cols);

  // Not while work is queued.
  void Reserve(Use use, const Matrix& like);
  // Contiguous.
  Matrix Like(Use use, const Matrix& like) const;
  float* dots() const { return dots_.data(); }
  double* column_sums() const { return column_sums_.data(); }

 private:
  Blueprint blueprint_;
  std::multimap<std::string, MatrixBuffer> activations_;
  MatrixBuffer operands_[kUseCount];
  Buffer<float> dots_;
  Buffer<double> column_sums_;
};

// Its matrices are operands of the decoder's width, with a row for each row of the slice.
class Branch {
 public:
  virtual ~Branch() = default;

  // `memory` has kMemoryVectors rows for each move, and lasts until the next call.
  virtual void Remember(const Matrix& /*memory*/) {}
  virtual void Forward(const Slice& slice, Dropout dropout, const Matrix& in,
                       const Matrix& out) = 0;
  // After Forward with the same first three.
  virtual void Backward(const Slice& slice, Dropout dropout, const Matrix& in,
                        const Matrix& out_gradient, const Matrix& in_gradient) = 0;
};

std::unique_ptr<Branch> NewSelfAttention(const Blueprint& blueprint, int layer, Scratch& scratch);
std::unique_ptr<Branch> NewCrossAttention(const Blueprint& blueprint, int layer, Scratch& scratch);
// Without the bias of its output.
std::unique_ptr<Branch> NewFeedForward(const Blueprint& blueprint, int layer, Scratch& scratch);

}  // namespace hone::commentary
