#pragma once

#include <gtest/gtest.h>

#include "plain_decoder.h"

namespace hone::commentary {

// `values` in the device's operand type.
MatrixBuffer UploadOperands(Device& device, std::span<const float> values, int cols);
std::vector<float> DownloadOperands(Device& device, const Matrix& matrix);

// Whether a gradient explains the slope along a direction whose elements have variance 1. The two
// then differ by about the norm of the gradient's error, which may be `tolerance` of its own norm.
::testing::AssertionResult HasSlope(const Values& gradient, const std::vector<float>& direction,
                                    double slope, double tolerance);

// Random comments of the given lengths, about moves among kPositions positions.
class RandomComments {
 public:
  static constexpr int kPositions = 5;

  RandomComments(int vocabulary, const std::vector<int>& lengths);

  operator std::span<const Comment>() const { return comments_; }
  std::span<const Comment> Some(int first, int count) const {
    return {&comments_[first], size_t(count)};
  }

 private:
  std::vector<std::vector<int32_t>> tokens_;
  std::vector<Comment> comments_;
};

// A decoder with random weights and encodings, and its plain twin. No tensor has its initial value,
// so that each one matters.
class DecoderRig {
 public:
  static constexpr int kMostComments = 80;
  static constexpr int kMostTokens = 1000;

  DecoderRig(Device& device, const DecoderShape& shape, const DecoderOptions& options);

  // These return what was added to the metrics since the last such call.
  Values TakeMetrics();
  Values Step(std::span<const Comment> comments, const Random& dropout);
  Values Evaluate(std::span<const Comment> comments);
  // Likewise, without kGradientScale.
  Tensors TakeGradients();

  Model model;
  PlainDecoder plain;
  Parameters parameters;
  MatrixBuffer encodings;
  Buffer<double> metrics;
  Decoder decoder;

 private:
  Device& device_;
};

}  // namespace hone::commentary
