#pragma once

#include <optional>
#include <span>

#include "compute/buffer.h"

namespace hone::speech {

class Points;

// The products of an affine layer whose input is one matrix at two or three evenly spaced shifts,
// as in most TDNN layers, with five eighths or half of the multiplications. For the CPU.
class EvenTaps {
 public:
  // Empty unless the inputs have that form, and are large enough to gain. `scratch` grows as
  // needed.
  static std::optional<EvenTaps> Of(Device& device, std::span<const Matrix> inputs,
                                    const Matrix& weights, Buffer<float>& scratch);

  // The outputs that the two below cover, from the first. A few at the end may be left to plain
  // products.
  int64_t rows() const { return input_.rows - (taps_ - 1) * shift_; }

  // `bias` may be empty. `kept` is null if the weights may change; otherwise a narrow layer keeps
  // their transform there. For a wide one, that would gain little and triple the memory.
  void Forward(const Matrix& bias, const Matrix& output, Buffer<float>* kept) const;
  // Assigns to the weights' gradient, and adds to the input's, given by its first tap. Either may
  // be empty.
  void Backward(const Matrix& output_gradient, const Matrix& weights_gradient,
                const Matrix& input_gradient) const;

 private:
  EvenTaps(Device& device, int taps, const Matrix& first_tap, int64_t shift, const Matrix& weights,
           Buffer<float>& scratch);

  int inputs() const { return input_.cols; }
  int outputs() const { return weights_.rows; }
  // Those of all tiles, for rows of this width.
  Points TilePoints(int cols) const;
  Points WeightPoints(int rows, int cols) const;
  // Calls body<kTaps>().
  template <class Body>
  void WithTaps(const Body& body) const;
  void TransformInput(int64_t first_tile, const Points& to) const;
  void TransposeAndTransformWeights(const Points& to) const;
  // Assigns to each point of `to` that of `from` times that of the weights.
  void MultiplyPoints(const Points& from, const Points& weights, const Points& to) const;
  // For as many tiles as `in` and `out` have rows.
  void ForwardTiles(int64_t first_tile, const Points& in, const Points& weights, const Points& out,
                    const Matrix& bias, const Matrix& output) const;

  Device& device_;
  int taps_;
  // The rows of all taps.
  Matrix input_;
  int64_t shift_;
  Matrix weights_;
  Buffer<float>& scratch_;
  int64_t tiles_;
  // The last point serves only a tile's fourth output, so the tiles after these do without it.
  int64_t whole_tiles_;
};

}  // namespace hone::speech
