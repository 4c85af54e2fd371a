#include "speech/orthonormal.h"

#include <algorithm>

#include "compute/map.h"
#include "speech/update_kernels.h"

namespace hone::speech {

OrthonormalConstraint::OrthonormalConstraint(Device& device, const Matrix& weights, float scale)
    : device_(device),
      weights_(weights),
      scale_(scale),
      before_(device, weights.rows, weights.cols),
      sums_(device, 2) {
  const auto side = static_cast<int>(std::min<int64_t>(weights.rows, weights.cols));
  gram_ = MatrixBuffer(device, side, side);
}

void OrthonormalConstraint::Apply(const UpdateOutcome* outcome) {
  const ExactProducts exact(device_);
  const bool tall = weights_.rows > weights_.cols;
  const Extent square = {gram_.rows, gram_.cols};
  double* trace = sums_.data();
  double* squares = sums_.data() + 1;
  device_.Copy(before_.data, weights_.data, weights_.rows * weights_.cols * sizeof(float));
  device_.Multiply({before_, tall}, {before_, !tall}, gram_, Write::kAssign);
  if (scale_ < 0) {
    sums_.Zero();
    Map(device_, {before_.rows, before_.cols}, SquaresOp{before_}, trace);
    Map(device_, square, SquaresOp{gram_}, squares);
  }
  Map(device_, square, ConstraintStepOp{gram_, scale_, trace, squares, outcome});
  device_.Multiply(tall ? before_ : gram_, tall ? gram_ : before_, weights_, Write::kAdd);
}

}  // namespace hone::speech
