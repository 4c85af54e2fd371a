#include "decoder_rig.h"

#include <numeric>

#include "commentary/tokens.h"
#include "compute/matrix_ops.h"
#include "nnet/transfer.h"
#include "support/devices.h"

namespace hone::commentary {
namespace {

Layout LayoutOf(const DecoderShape& shape) {
  Layout layout;
  // The decoder need not come first.
  layout.Add({.name = "other", .shape = {3}});
  shape.AddSegments(layout);
  return layout;
}

Model RandomModel(const DecoderShape& shape) {
  Model model =
      Model::Zeros({"commentary", {{"heads", std::to_string(shape.heads)}}}, LayoutOf(shape));
  shape.Initialise(model, 1);
  Random random(2, "weights");
  for (Tensor& tensor : model.tensors) {
    if (tensor.shape.size() > 1) continue;
    for (float& value : tensor.floats()) value += random.Uniform(-0.3, 0.3);
  }
  return model;
}

Tensors TensorsOf(const Model& model, double factor) {
  Tensors tensors;
  for (const Tensor& tensor : model.tensors) {
    if (!tensor.name.starts_with(kDecoderPrefix)) continue;
    for (const float value : tensor.floats()) tensors[tensor.name].push_back(value * factor);
  }
  return tensors;
}

std::vector<float> RandomEncodings(int width) {
  return testing::RandomFloats(RandomComments::kPositions * kVectorsPerPosition * width, 3, 2);
}

}  // namespace

MatrixBuffer UploadOperands(Device& device, std::span<const float> values, int cols) {
  const Buffer<float> exact(device, values);
  MatrixBuffer operands(device, values.size() / cols, cols, device.operand_type());
  AddShared(device, Matrix::Of(exact.data(), operands.rows, cols), {}, operands);
  device.Synchronize();
  return operands;
}

std::vector<float> DownloadOperands(Device& device, const Matrix& matrix) {
  const Buffer<float> exact(device, matrix.rows * matrix.cols);
  AddScaled(device, matrix, 1, Matrix::Of(exact.data(), matrix.rows, matrix.cols));
  return exact.Download();
}

::testing::AssertionResult HasSlope(const Values& gradient, const std::vector<float>& direction,
                                    double slope, double tolerance) {
  const auto dot = [&](const auto& other) {
    return std::inner_product(gradient.begin(), gradient.end(), other.begin(), 0.0);
  };
  constexpr double kDeviations = 3;
  const double error = std::abs(dot(direction) - slope) / std::sqrt(dot(gradient));
  if (error < kDeviations * tolerance) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "the slope is off by " << error << " of the norm";
}

RandomComments::RandomComments(int vocabulary, const std::vector<int>& lengths) {
  Random random(lengths.size(), "comments");
  const auto below = [&](int bound) { return static_cast<int32_t>(random.Below(bound)); };
  for (const int length : lengths) {
    std::vector<int32_t>& ids = tokens_.emplace_back(length);
    for (int32_t& id : ids) id = kUnknownToken + below(vocabulary - kUnknownToken);
    ids.back() = kEndToken;
    comments_.push_back({{below(kPositions), below(kPositions), comments_.size() % 2 == 1}, ids});
  }
}

DecoderRig::DecoderRig(Device& device, const DecoderShape& shape, const DecoderOptions& options)
    : model(RandomModel(shape)),
      plain{shape, options, TensorsOf(model, 1), RandomEncodings(shape.memory_width)},
      parameters(UploadModel(device, model, LayoutOf(shape))),
      encodings(UploadOperands(device, plain.encodings, shape.memory_width)),
      metrics(device, Metric::kCount),
      decoder(device, shape, parameters, options, kMostComments, kMostTokens),
      device_(device) {}

Values DecoderRig::TakeMetrics() {
  Values sums = metrics.Download();
  metrics.Zero();
  return sums;
}

Values DecoderRig::Step(std::span<const Comment> comments, const Random& dropout) {
  decoder.Send(comments, dropout);
  decoder.Step(encodings, metrics.data());
  return TakeMetrics();
}

Values DecoderRig::Evaluate(std::span<const Comment> comments) {
  decoder.Send(comments, Random(0, "unused"));
  decoder.Evaluate(encodings, metrics.data());
  return TakeMetrics();
}

Tensors DecoderRig::TakeGradients() {
  const Model gradients =
      DownloadModel(device_, model.header, parameters.layout, parameters.gradients.data());
  parameters.gradients.Zero();
  return TensorsOf(gradients, 1 / kGradientScale);
}

}  // namespace hone::commentary
