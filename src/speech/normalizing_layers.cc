#include "compute/map.h"
#include "speech/layer.h"
#include "speech/model_tensors.h"
#include "speech/normalizing_kernels.h"
#include "speech/statistics_kernels.h"

namespace hone::speech {
namespace {

class BatchNormLayer : public Layer {
 public:
  explicit BatchNormLayer(const LayerSetup& setup)
      : setup_(setup),
        device_(setup.device),
        cols_(setup.component.block_dim),
        sums_(device_, 2 * size_t(cols_)),
        norm_(device_, NormRows::kRows, cols_) {}

  LayerTraits Traits(Pass pass) const override {
    return {.backward_reads_output = !setup_.InTestMode(pass)};
  }

  void Forward(const Operands& operands) override {
    const kaldi::Component& component = setup_.component;
    const Matrix input = operands.inputs.front().Reshaped(cols_);
    const double* moments = setup_.InTestMode(operands.pass) ? nullptr : Moments(operands, input);
    ForEach(device_, cols_,
            FitBatchNormOp{moments, double(input.rows),
                           setup_.parameters.Weights(StatisticsName(component)), component.epsilon,
                           component.target_rms, norm_});
    Map(device_, {input.rows, cols_}, BatchNormOp{input, norm_, operands.output.Reshaped(cols_)});
    if (moments == nullptr || !setup_.Records(operands.pass)) return;
    ForEach(device_, cols_,
            RecordSumsOp{setup_.new_statistics, BatchNormRows::kCount, float(input.rows), moments,
                         moments + cols_});
  }

  void Backward(const Operands& operands) override {
    const Matrix gradient = operands.output_gradient.Reshaped(cols_);
    const Extent extent = {gradient.rows, cols_};
    Matrix output;
    if (!setup_.InTestMode(operands.pass)) {
      output = operands.output.Reshaped(cols_);
      SumColumns(device_, extent, BatchNormGradientSumsOp{output, gradient}, sums_.data());
      ForEach(device_, cols_,
              FitBatchNormGradientOp{sums_.data(), double(extent.rows), setup_.component.target_rms,
                                     norm_});
    }
    Map(device_, extent,
        BatchNormBackwardOp{output, gradient, norm_,
                            operands.input_gradients.front().Reshaped(cols_)});
  }

 private:
  const double* Moments(const Operands& operands, const Matrix& input) const {
    if (operands.input_sums != nullptr && operands.output.cols == cols_) return operands.input_sums;
    SumColumns(device_, {input.rows, cols_}, MomentsOp{input}, sums_.data());
    return sums_.data();
  }

  LayerSetup setup_;
  Device& device_;
  int cols_;
  Buffer<double> sums_;
  MatrixBuffer norm_;
};

class NormalizeLayer : public Layer {
 public:
  explicit NormalizeLayer(const LayerSetup& setup)
      : device_(setup.device),
        target_rms_(setup.component.target_rms),
        cols_(setup.component.block_dim),
        output_cols_(cols_ + (setup.component.add_log_stddev ? 1 : 0)),
        in_lanes_(!device_.is_gpu() || (cols_ % 8 == 0 && output_cols_ == cols_)) {}

  LayerTraits Traits(Pass /*pass*/) const override {
    return {.in_place = false, .backward_reads_input = true};
  }

  void Forward(const Operands& operands) override {
    const Matrix input = operands.inputs.front().Reshaped(cols_);
    ForEachRow(device_, {input.rows, cols_},
               NormalizeOp{input, operands.output.Reshaped(output_cols_), target_rms_, in_lanes_});
  }

  void Backward(const Operands& operands) override {
    const Matrix input = operands.inputs.front().Reshaped(cols_);
    ForEachRow(device_, {input.rows, cols_},
               NormalizeBackwardOp{input, operands.output_gradient.Reshaped(output_cols_),
                                   operands.input_gradients.front().Reshaped(cols_), target_rms_,
                                   in_lanes_});
  }

 private:
  Device& device_;
  float target_rms_;
  int cols_;
  int output_cols_;
  bool in_lanes_;
};

}  // namespace

std::unique_ptr<Layer> NewBatchNormLayer(const LayerSetup& setup) {
  return std::make_unique<BatchNormLayer>(setup);
}

std::unique_ptr<Layer> NewNormalizeLayer(const LayerSetup& setup) {
  return std::make_unique<NormalizeLayer>(setup);
}

}  // namespace hone::speech
