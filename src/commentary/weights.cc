#include "commentary/weights.h"

#include "base/round_up.h"
#include "base/threads.h"
#include "compute/cpu/product.h"
#include "compute/cpu/tasks.h"
#include "compute/matrix_ops.h"

namespace hone::commentary {
namespace {

// A CPU shares a product in large squares, so that of a step of generation would be one task, or
// three. These are equally many for each thread.
int OutputsPerTask(const Matrix& weights) {
  constexpr int kFewestOutputs = 64;
  constexpr int kFewestWeights = 1 << 15;
  const int64_t tasks = RoundUp(DivideUp(weights.rows, cpu::kProductTaskSide), ThreadCount());
  return RoundUp(std::max<int64_t>(DivideUp(weights.rows, tasks), kFewestWeights / weights.cols),
                 kFewestOutputs);
}

}  // namespace

Weight Weight::Rows(int64_t first, int64_t count) const {
  return {exact.Rows(first, count), operand.Rows(first, count),
          gradient ? gradient.Rows(first, count) : Matrix()};
}

void Weight::Apply(Device& device, const Matrix& in, const Matrix& out) const {
  if (device.is_gpu() || gradient || in.rows > cpu::kProductTaskSide) {
    return device.Multiply(in, Transposed(operand), out, Write::kAssign);
  }
  const int outputs = OutputsPerTask(operand);
  cpu::RunTasks(DivideUp(out.cols, outputs), [&](int64_t task) {
    cpu::Multiply(in, cpu::ColsOf(Transposed(operand), task * outputs, outputs),
                  cpu::ColsOf(out, task * outputs, outputs).matrix, Write::kAssign);
  });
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
  if (parameters.gradients.size() > 0) {
    gradients_ = Matrix::Of(parameters.gradients.data() + first, layout_.blocks(), Layout::kBlock);
  }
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
