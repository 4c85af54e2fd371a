#include <algorithm>
#include <optional>

#include "base/round_up.h"
#include "compute/map.h"
#include "compute/matrix_ops.h"
#include "speech/affine_kernels.h"
#include "speech/cpu/even_taps.h"
#include "speech/layer.h"
#include "speech/model_tensors.h"
#include "speech/natural_gradient.h"

namespace hone::speech {
namespace {

// A CPU makes a narrow output a band at a time, so that all inputs add to it while it is in cache.
constexpr int64_t kBandRows = 512;
constexpr int kWidestBand = 512;

class AffineLayer : public Layer {
 public:
  explicit AffineLayer(const LayerSetup& setup)
      : setup_(setup), device_(setup.device), sums_(device_, setup.component.output_dim) {
    const kaldi::Component& component = setup.component;
    if (!component.IsTrained()) {
      weights_ = Fixed(component.weights.values, component.weights.rows, fixed_weights_);
      if (!component.bias.empty()) bias_ = Fixed(component.bias, 1, fixed_bias_);
      return;
    }
    weights_ = setup.parameters.Weights(WeightsName(component));
    bias_ = setup.parameters.Weights(BiasName(component));
    if (setup_.shared) {
      own_gradient_ = MatrixBuffer(device_, weights_.rows, weights_.cols);
      own_bias_gradient_ = MatrixBuffer(device_, 1, weights_.rows);
    }
  }

  LayerTraits Traits(Pass /*pass*/) const override {
    return {.takes_views = true,
            .in_place = false,
            .backward_reads_input = Learns(),
            .learns = Learns(),
            .sees_cut_frames = setup_.component.type == kaldi::ComponentType::kTdnn};
  }

  void Forward(const Operands& operands) override {
    const std::optional<EvenTaps> taps = TapsOf(operands);
    Buffer<float>* const kept = setup_.component.IsTrained() ? nullptr : &fixed_points_;
    if (taps) taps->Forward(bias_, operands.output, kept);
    const int64_t first = taps ? taps->rows() : 0;
    const int64_t rows = operands.output.rows - first;
    if (rows == 0) return;
    if (device_.is_gpu() || weights_.rows > kWidestBand) return ForwardRows(operands, first, rows);
    cpu::RunTasks(DivideUp(rows, kBandRows), [&](int64_t band) {
      ForwardRows(operands, first + band * kBandRows, std::min(kBandRows, rows - band * kBandRows));
    });
  }

  // Each node that shares a component preconditions its own part of the gradient.
  void Backward(const Operands& operands) override {
    if (!Learns()) return MultiplyBackward(operands, {});
    const Matrix total = setup_.parameters.Gradients(WeightsName(setup_.component));
    const Matrix bias_total = setup_.parameters.Gradients(BiasName(setup_.component));
    if (!setup_.shared) return FindGradients(operands, total, bias_total);
    FindGradients(operands, own_gradient_, bias_ ? own_bias_gradient_ : Matrix());
    AddScaled(device_, own_gradient_, 1, total);
    if (bias_) AddScaled(device_, own_bias_gradient_, 1, bias_total);
  }

  // Made on first use, which a network that only computes never comes to.
  NaturalGradient* natural_gradient() override {
    const kaldi::TrainingSettings& training = setup_.component.training;
    if (!preconditioner_ && setup_.natural_gradient && training.natural_gradient.enabled &&
        !training.is_gradient && Learns()) {
      preconditioner_.emplace(device_, training.natural_gradient, weights_.cols, weights_.rows,
                              static_cast<bool>(bias_));
    }
    return preconditioner_ ? &*preconditioner_ : nullptr;
  }

 private:
  // A CPU reads them where they are.
  Matrix Fixed(const std::vector<float>& values, int rows, Buffer<float>& copy) const {
    if (device_.is_gpu()) copy = Buffer<float>(device_, values);
    return Matrix::Of(device_.is_gpu() ? copy.data() : const_cast<float*>(values.data()), rows,
                      values.size() / rows);
  }

  // The trainer's options may freeze a tensor after the layer is made.
  bool Learns() const {
    const auto learns = [&](const std::string& name) {
      const Segment* segment = setup_.parameters.layout.Find(name);
      return segment != nullptr && segment->rate != 0;
    };
    return learns(WeightsName(setup_.component)) || learns(BiasName(setup_.component));
  }

  void ForwardRows(const Operands& operands, int64_t first, int64_t count) const {
    const Matrix output = operands.output.Rows(first, count);
    if (bias_) Map(device_, {count, output.cols}, SpreadBiasOp{bias_.FloatRow(0), output});
    int col = 0;
    for (const Matrix& input : operands.inputs) {
      device_.Multiply(input.Rows(first, count), Transposed(weights_.Cols(col, input.cols)), output,
                       bias_ || col > 0 ? Write::kAdd : Write::kAssign);
      col += input.cols;
    }
  }

  std::optional<EvenTaps> TapsOf(const Operands& operands) const {
    return EvenTaps::Of(device_, operands.inputs, weights_, setup_.scratch);
  }

  // `gradient`, that of the weights, may be empty.
  void MultiplyBackward(const Operands& operands, const Matrix& gradient) const {
    const std::optional<EvenTaps> taps = TapsOf(operands);
    if (taps) taps->Backward(operands.output_gradient, gradient, operands.input_gradients.front());
    const int64_t first = taps ? taps->rows() : 0;
    const int64_t rows = operands.output_gradient.rows - first;
    if (taps && rows == 0) return;
    const Matrix given = operands.output_gradient.Rows(first, rows);
    int col = 0;
    for (size_t part = 0; part < operands.inputs.size(); ++part) {
      const Matrix input = operands.inputs[part].Rows(first, rows);
      if (const Matrix& passed = operands.input_gradients[part]) {
        device_.Multiply(given, weights_.Cols(col, input.cols), passed.Rows(first, rows),
                         Write::kAdd);
      }
      if (gradient) {
        device_.Multiply(Transposed(given), input, gradient.Cols(col, input.cols),
                         taps ? Write::kAdd : Write::kAssign);
      }
      col += input.cols;
    }
  }

  void FindGradients(const Operands& operands, const Matrix& gradient,
                     const Matrix& bias_gradient) {
    MultiplyBackward(operands, gradient);
    if (bias_) {
      const double* sums = operands.output_gradient_sums;
      if (sums == nullptr) ColumnSums(device_, operands.output_gradient, sums_.data());
      ForEach(device_, bias_.cols,
              NarrowOp{sums != nullptr ? sums : sums_.data(), bias_gradient.FloatRow(0)});
    }
    if (!preconditioner_) return;
    preconditioner_->Precondition({operands.inputs, operands.output_gradient}, gradient,
                                  bias_gradient);
  }

  LayerSetup setup_;
  Device& device_;
  Matrix weights_;
  Matrix bias_;
  Buffer<float> fixed_weights_;
  Buffer<float> fixed_bias_;
  Buffer<float> fixed_points_;
  Buffer<double> sums_;
  MatrixBuffer own_gradient_;
  MatrixBuffer own_bias_gradient_;
  std::optional<NaturalGradient> preconditioner_;
};

}  // namespace

std::unique_ptr<Layer> NewAffineLayer(const LayerSetup& setup) {
  return std::make_unique<AffineLayer>(setup);
}

}  // namespace hone::speech
