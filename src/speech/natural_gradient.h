#pragma once

// Online natural gradient (Povey, Zhang and Khudanpur, arXiv:1410.7455).

#include <memory>
#include <span>
#include <string>

#include "compute/device.h"
#include "kaldi/component.h"

namespace hone {
struct SavedState;
}

namespace hone::speech {

// What the gradient of one affine layer is made from. All matrices are fp32 and have the same rows,
// one at least, with any stride and alignment.
struct AffineRows {
  // Side by side, these are the input.
  std::span<const Matrix> inputs;
  Matrix output_gradient;
};

// The preconditioners of both sides of one affine layer.
class NaturalGradient {
 public:
  NaturalGradient(Device& device, const kaldi::NaturalGradientSettings& settings, int input_dim,
                  int output_dim, bool has_bias);
  ~NaturalGradient();

  // Finishes the refresh that the last step began, if any: waits for the device and solves small
  // eigenproblems on the host, those of all layers in parallel. Rows that were not finite are
  // forgotten.
  static void Settle(std::span<NaturalGradient* const> layers);

  // Call after Settle and before each step that uses the layer. Returns a number that is the same
  // only when Precondition will queue the same operations on the same buffers. A first step, which
  // must wait for the device, gets a number that never returns, and so is never captured.
  uint64_t BeginStep(int64_t rows);

  // Turns the plain gradients, output_gradient' * inputs and its column sums, into preconditioned
  // ones, in place. `bias_gradient` is one row, or empty. It may be replayed.
  void Precondition(const AffineRows& rows, const Matrix& weights_gradient,
                    const Matrix& bias_gradient);

  // What is listed is complete after Settle.
  void List(const std::string& prefix, SavedState& state);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace hone::speech
