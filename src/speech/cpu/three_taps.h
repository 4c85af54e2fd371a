#pragma once

#include <optional>
#include <span>

#include "compute/buffer.h"

namespace hone::speech {

// The products of an affine layer whose input is one matrix at three evenly spaced shifts, as in
// most TDNN layers, with half the multiplications. For the CPU.
class ThreeTaps {
 public:
  // Empty unless the inputs have that form, and are large enough to gain. `scratch` grows as
  // needed.
  static std::optional<ThreeTaps> Of(Device& device, std::span<const Matrix> inputs,
                                     const Matrix& weights, Buffer<float>& scratch);

  // The outputs that the two below cover, from the first. A few at the end may be left to plain
  // products.
  int64_t rows() const { return input_.rows - 2 * shift_; }

  // `bias` may be empty.
  void Forward(const Matrix& bias, const Matrix& output) const;
  // Assigns to the weights' gradient, and adds to the input's, given by its first tap. Either may
  // be empty.
  void Backward(const Matrix& output_gradient, const Matrix& weights_gradient,
                const Matrix& input_gradient) const;

 private:
  ThreeTaps(Device& device, const Matrix& first_tap, int64_t shift, const Matrix& weights,
            Buffer<float>& scratch);

  // The rows of a point that are in use.
  Matrix UsedPoint(const Matrix& points, int point) const;
  // Assigns to each point of `to` that of `from` times that of the weights, or its transpose.
  void MultiplyPoints(const Matrix& from, bool transposed, const Matrix& to) const;
  void TransformWeights() const;
  void TransformInput() const;

  Device& device_;
  // The rows of all three taps.
  Matrix input_;
  int64_t shift_;
  Matrix weights_;
  // The rows that one point has in each of these.
  int64_t point_rows_;
  // The last point serves only a tile's fourth output, so the tiles after these do without it.
  int64_t whole_tiles_;
  // Six matrices each, one under another.
  Matrix weight_points_;
  Matrix input_points_;
  Matrix output_points_;
};

}  // namespace hone::speech
