#pragma once

#include "compute/buffer.h"
#include "optim/update_outcome.h"

namespace hone::speech {

// Moves a matrix towards `scale` times a semi-orthogonal one (Povey and others, Interspeech 2018).
// A negative scale lets the matrix keep its own.
class OrthonormalConstraint {
 public:
  // `weights` are a whole tensor, and `scale` is not 0.
  OrthonormalConstraint(Device& device, const Matrix& weights, float scale);

  // Only queues work, which does nothing if the step is skipped. `outcome` is in device memory.
  void Apply(const UpdateOutcome* outcome);

 private:
  Device& device_;
  Matrix weights_;
  float scale_;
  MatrixBuffer before_;
  MatrixBuffer gram_;
  Buffer<double> sums_;
};

}  // namespace hone::speech
