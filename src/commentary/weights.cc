#include "commentary/weights.h"

#include "compute/matrix_ops.h"

namespace hone::commentary {

Weight Weight::Rows(int64_t first, int64_t count) const {
  return {exact.Rows(first, count), operand.Rows(first, count),
          gradient ? gradient.Rows(first, count) : Matrix()};
}

void Weight::Apply(Device& device, const Matrix& in, const Matrix& out) const {
  device.Multiply(in, Transposed(operand), out, Write::kAssign);
}

void Weight::Backward(Device& device, const Matrix& in, const Matrix& out_gradient,
                      const Matrix& in_gradient) const {
  device.Multiply(Transposed(out_gradient), in, gradient, Write::kAdd);
  if (in_gradient) device.Multiply(out_gradient, operand, in_gradient, Write::kAssign);
}

DecoderWeights::DecoderWeights(Device& device, const DecoderShape& shape,
                               const Parameters& parameters)
    : device_(device) {
  shape.Check();
  shape.AddSegments(layout_);
  const int64_t first = parameters.layout[layout_.segments().front().name].offset;
  weights_ = Matrix::Of(parameters.weights.data() + first, layout_.blocks(), Layout::kBlock);
  gradients_ = Matrix::Of(parameters.gradients.data() + first, layout_.blocks(), Layout::kBlock);
  if (device.operand_type() != ElementType::kFloat) {
    copy_ = MatrixBuffer(device, weights_.rows, weights_.cols, device.operand_type());
  }
}

void DecoderWeights::Renew() const {
  if (copy_) AddShared(device_, weights_, {}, copy_);
}

Weight DecoderWeights::Find(const std::string& name, const Matrix& gradients) const {
  const Segment& segment = layout_[name];
  const auto cols = static_cast<int>(segment.shape.back());
  const auto within = [&](const Matrix& flat) {
    return flat ? flat.Reshaped(1).Rows(segment.offset, segment.size).Reshaped(cols) : Matrix();
  };
  return {within(weights_), within(copy_ ? copy_ : weights_), within(gradients)};
}

}  // namespace hone::commentary
