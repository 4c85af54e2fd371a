#pragma once

#include "policy/norm.h"
#include "policy/operands.h"
#include "policy/outputs.h"

namespace hone::policy {

// The activations of the last two stages, or their gradients.
struct Features {
  Matrix tower;
  Matrix policy;
};

// A value head after its convolution, whose result is one column with a row for each square.
class ValueHead {
 public:
  ValueHead(Device& device, const Parameters& parameters, const ValueLayers& layers, int capacity);

  void Forward(const Matrix& input, const BatchStatistics* record, float* values) const;
  void Backward(const Matrix& input, const float* values, const float* value_gradients,
                const Matrix& input_gradient) const;

 private:
  Device& device_;
  const Parameters& parameters_;
  ValueLayers layers_;
  Norm norm_;
  // The backward pass replaces these two with their gradients.
  MatrixBuffer activation_;
  MatrixBuffer products_;
  Buffer<double> sums_;
};

// Everything after the 3x3 convolutions. The 1x1 convolutions are plain products.
class Heads {
 public:
  Heads(Device& device, const Architecture& net, const Parameters& parameters, int capacity,
        Use use);

  // Call when the weights have changed.
  void Prepare() const;
  // See Norm::Fit for `record`.
  Outputs Forward(const Features& features, const BatchStatistics* record) const;
  // To be filled between Forward and Backward.
  OutputGradients Gradients(int positions) const;
  void Backward(const Features& features, const Features& feature_gradients) const;

 private:
  Device& device_;
  const Parameters& parameters_;
  PaddedKernels kernels_;
  std::vector<ValueHead> value_heads_;
  MatrixBuffer logits_;
  Buffer<float> logit_bias_;
  // These have a row for each value head.
  MatrixBuffer value_inputs_;
  MatrixBuffer values_;

  MatrixBuffer logit_gradients_;
  Buffer<double> logit_sums_;
  MatrixBuffer value_input_gradients_;
  MatrixBuffer value_gradients_;
};

}  // namespace hone::policy
