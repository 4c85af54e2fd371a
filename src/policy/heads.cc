#include "policy/heads.h"

#include "compute/map.h"
#include "compute/matrix_ops.h"
#include "policy/head_kernels.h"

namespace hone::policy {
namespace {

using games::kSquares;

// The entries of the heads' PaddedKernels.
enum : int { kPolicyKernel, kFirstValueKernel };

std::vector<PaddedKernels::Entry> EntriesOf(const Architecture& net) {
  std::vector<PaddedKernels::Entry> entries = {{kPolicyOutput, kLogitsPerSquare}};
  for (const ValueLayers& head : net.ValueHeads()) entries.push_back({head.convolution, 1});
  return entries;
}

ValueTail TailOf(const Parameters& parameters, const ValueLayers& layers, const Matrix& products) {
  return {products, parameters.Weights(layers.hidden + kBias).FloatRow(0),
          parameters.Weights(layers.output + kKernel).FloatRow(0)};
}

Matrix RowAsColumn(const Matrix& matrix, int row) { return matrix.Rows(row, 1).Reshaped(1); }

}  // namespace

ValueHead::ValueHead(Device& device, const Parameters& parameters, const ValueLayers& layers,
                     int capacity)
    : device_(device),
      parameters_(parameters),
      layers_(layers),
      norm_(device, parameters, layers.norm, 1, 1),
      activation_(device, capacity, kSquares),
      products_(device, capacity, parameters.Weights(layers.hidden + kBias).cols),
      sums_(device, ValueBackwardOp::kSums * products_.cols) {}

void ValueHead::Forward(const Matrix& input, const BatchStatistics* record, float* values) const {
  const Matrix activation = activation_.Rows(0, input.rows / kSquares);
  const Matrix products = products_.Rows(0, activation.rows);
  if (record != nullptr) norm_.Measure(0, input, {});
  norm_.Fit(record, 1, input.rows);
  norm_.Activate(input, activation.Reshaped(1));
  device_.Multiply(activation, Transposed(parameters_.Weights(layers_.hidden + kKernel)), products,
                   Write::kAssign);
  ForEachRow(device_, {products.rows, products.cols},
             ValueOp{TailOf(parameters_, layers_, products),
                     parameters_.Weights(layers_.output + kBias).FloatRow(0), values,
                     !device_.is_gpu() || products.aligned()});
}

void ValueHead::Backward(const Matrix& input, const float* values, const float* value_gradients,
                         const Matrix& input_gradient) const {
  const Matrix activation = activation_.Rows(0, input.rows / kSquares);
  const Matrix products = products_.Rows(0, activation.rows);
  const auto gradients = [&](const std::string& name) {
    return parameters_.Gradients(name).FloatRow(0);
  };
  SumColumns(device_, {products.rows, products.cols},
             ValueBackwardOp{TailOf(parameters_, layers_, products), values, value_gradients},
             sums_.data());
  ForEach(device_, products.cols,
          AddValueSumsOp{sums_.data(), products.cols, gradients(layers_.hidden + kBias),
                         gradients(layers_.output + kKernel), gradients(layers_.output + kBias)});
  const std::string kernel = layers_.hidden + kKernel;
  device_.Multiply(Transposed(products), activation, parameters_.Gradients(kernel), Write::kAdd);
  device_.Multiply(products, parameters_.Weights(kernel), activation, Write::kAssign);
  norm_.MeasureGradient(0, input, activation.Reshaped(1), {});
  norm_.FitGradient(1, input.rows);
  norm_.Backward(input, activation.Reshaped(1), input_gradient, Write::kAssign);
}

Heads::Heads(Device& device, const Architecture& net, const Parameters& parameters, int capacity,
             Use use)
    : device_(device),
      parameters_(parameters),
      kernels_(device, parameters, EntriesOf(net), use, ElementType::kFloat),
      logits_(device, capacity, kLogitColumns),
      logit_bias_(device, kLogitColumns),
      value_inputs_(device, kValueHeads, capacity * kSquares),
      values_(device, kValueHeads, capacity) {
  for (const ValueLayers& layers : net.ValueHeads()) {
    value_heads_.emplace_back(device, parameters, layers, capacity);
  }
  if (use == Use::kFrozen) return;
  const ElementType type = device.operand_type();
  logit_gradients_ = MatrixBuffer(device, capacity, kLogitColumns, type);
  logit_sums_ = Buffer<double>(device, kLogitsPerSquare);
  value_input_gradients_ = MatrixBuffer(device, kValueHeads, value_inputs_.cols, type);
  value_gradients_ = MatrixBuffer(device, kValueHeads, capacity);
}

void Heads::Prepare() const {
  kernels_.Renew();
  ForEach(device_, kLogitColumns,
          SpreadBiasOp{parameters_.Weights(kPolicyOutput + kBias).FloatRow(0), logit_bias_.data()});
}

Outputs Heads::Forward(const Features& features, const BatchStatistics* record) const {
  const int positions = features.tower.rows / kSquares;
  const Matrix logits = logits_.Rows(0, positions);
  device_.Multiply(features.policy, Transposed(kernels_.weights(kPolicyKernel)),
                   logits.Reshaped(kLogitsPerSquare), Write::kAssign);

  const Matrix inputs = value_inputs_.Cols(0, features.tower.rows);
  device_.Multiply(kernels_.weights(kFirstValueKernel, kValueHeads), Transposed(features.tower),
                   inputs, Write::kAssign);
  for (int head = 0; head < kValueHeads; ++head) {
    value_heads_[head].Forward(RowAsColumn(inputs, head), record, values_.FloatRow(head));
  }
  return {logits, logit_bias_.data(), values_.Cols(0, positions)};
}

OutputGradients Heads::Gradients(int positions) const {
  return {logit_gradients_.Rows(0, positions), value_gradients_.Cols(0, positions)};
}

void Heads::Backward(const Features& features, const Features& feature_gradients) const {
  const int squares = features.tower.rows;
  const Matrix of_logits = Gradients(squares / kSquares).logits.Reshaped(kLogitsPerSquare);
  ColumnSums(device_, of_logits, logit_sums_.data());
  ForEach(device_, games::kPolicyPlanes,
          AddSumsOp{logit_sums_.data(), parameters_.Gradients(kPolicyOutput + kBias).FloatRow(0)});
  device_.Multiply(Transposed(of_logits), features.policy, kernels_.gradients(kPolicyKernel),
                   Write::kAssign);
  device_.Multiply(of_logits, kernels_.weights(kPolicyKernel), feature_gradients.policy,
                   Write::kAssign);

  const Matrix of_inputs = value_input_gradients_.Cols(0, squares);
  for (int head = 0; head < kValueHeads; ++head) {
    value_heads_[head].Backward(RowAsColumn(value_inputs_.Cols(0, squares), head),
                                values_.FloatRow(head), value_gradients_.FloatRow(head),
                                RowAsColumn(of_inputs, head));
  }
  device_.Multiply(of_inputs, features.tower, kernels_.gradients(kFirstValueKernel, kValueHeads),
                   Write::kAssign);
  device_.Multiply(Transposed(of_inputs), kernels_.weights(kFirstValueKernel, kValueHeads),
                   feature_gradients.tower, Write::kAssign);
  kernels_.AddGradients(kPolicyKernel, kFirstValueKernel + kValueHeads, 1);
}

}  // namespace hone::policy
