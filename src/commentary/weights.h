#pragma once

#include "commentary/decoder_shape.h"
#include "optim/parameters.h"

namespace hone::commentary {

// One tensor, as rows of its last dimension.
struct Weight {
  Matrix exact;
  // In the device's operand type.
  Matrix operand;
  // Empty if there is no backward pass.
  Matrix gradient;

  Weight Rows(int64_t first, int64_t count) const;

  // As a dense layer: out = in * transposed(weight).
  void Apply(Device& device, const Matrix& in, const Matrix& out) const;
  // Adds to the weight's gradient, and assigns `in_gradient` unless that is empty.
  void Backward(Device& device, const Matrix& in, const Matrix& out_gradient,
                const Matrix& in_gradient) const;
};

// The decoder's stretch of the flat buffers, and in mixed precision a 16-bit copy of its weights.
class DecoderWeights {
 public:
  DecoderWeights(Device& device, const DecoderShape& shape, const Parameters& parameters);

  // Queues bringing the copy up to date.
  void Renew() const;

  // That stretch of Parameters::gradients, or empty if there are none.
  const Matrix& gradients() const { return gradients_; }
  // `gradients` has the shape of the above, or is empty.
  Weight Find(const std::string& name, const Matrix& gradients) const;

 private:
  Device& device_;
  Layout layout_;
  Matrix weights_;
  Matrix gradients_;
  MatrixBuffer copy_;
};

}  // namespace hone::commentary
