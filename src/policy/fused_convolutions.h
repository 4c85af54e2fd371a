#pragma once

#include <memory>
#include <vector>

#include "policy/convolutions.h"
#include "policy/norm_kernels.h"

namespace hone::policy {

// Convolutions of whole batches that also do the norms' passes on either side, for a GPU in mixed
// precision. They return the sums of the second pass, as FitAfterTilesOp takes them, which last
// until the next call. No result depends on the order in which the GPU works.
class FusedConvolutions {
 public:
  virtual ~FusedConvolutions() = default;

  // Call when the weights have changed.
  virtual void Prepare() = 0;
  // Convolves before.output into after.input. If before.input is empty, the former is ready.
  virtual Matrix Forward(int filter, const ActivateOp& before, const MomentsOp& after) = 0;
  // Takes before.input_gradient back to after.output_gradient, which may be before's too.
  virtual Matrix Backward(int filter, const NormBackwardOp& before,
                          const GradientSumsOp& after) = 0;
};

// Null for any other device. It ignores biases, and Backward needs a filter that has gradients.
std::unique_ptr<FusedConvolutions> NewFusedConvolutions(Device& device, int capacity,
                                                        const std::vector<Filter>& filters);

std::unique_ptr<FusedConvolutions> NewTensorCoreConvolutions(Device& device, int capacity,
                                                             const std::vector<Filter>& filters);

}  // namespace hone::policy
