#pragma once

#include <memory>
#include <vector>

#include "policy/partition.h"

namespace hone::policy {

// A 3x3 kernel with a row for each output and tap, in the device's operand type. Both its channel
// counts are Padded.
struct Filter {
  static constexpr int kTaps = 9;

  Matrix weights;
  // Of the same shape and type. Empty if the network is frozen.
  Matrix gradients = {};
  // One row of that type, or empty. With a bias comes a ReLU.
  Matrix bias = {};

  int inputs() const { return weights.cols; }
  int outputs() const { return static_cast<int>(weights.rows / kTaps); }
};

// A network's zero-padded convolutions of the 8x8 board. Inputs and outputs are contiguous, with a
// row for each square of the part.
class Convolutions {
 public:
  virtual ~Convolutions() = default;

  // Call when the weights have changed.
  virtual void Prepare() = 0;
  // A filter with a bias can only assign.
  virtual void Forward(int filter, const Part& part, const Matrix& input, const Matrix& output,
                       Write write) = 0;
  // `input_gradient` may be empty.
  virtual void Backward(int filter, const Part& part, const Matrix& input,
                        const Matrix& output_gradient, const Matrix& input_gradient) = 0;
  // A Backward without the input's gradient, which a GPU runs beside the work that follows. The
  // next call must be FinishBackward, and until then the operands must not change.
  virtual void StartBackward(int filter, const Part& part, const Matrix& input,
                             const Matrix& output_gradient) {
    Backward(filter, part, input, output_gradient, {});
  }
  // Follows the Backward of all parts. Then the filter's gradients are their sum divided by the
  // partition's capacity, which keeps 16-bit ones in range.
  virtual void FinishBackward(int filter, int positions) = 0;
};

// False for a GPU if this build has no cuDNN.
bool CanConvolve(const Device& device);

std::unique_ptr<Convolutions> NewConvolutions(Device& device, const Partition& partition,
                                              std::vector<Filter> filters);

std::unique_ptr<Convolutions> NewWinogradConvolutions(Device& device, const Partition& partition,
                                                      std::vector<Filter> filters);

using ConvolutionMaker = decltype(&NewConvolutions);
// Null if this build has no cuDNN.
extern const ConvolutionMaker kNewCudnnConvolutions;

}  // namespace hone::policy
