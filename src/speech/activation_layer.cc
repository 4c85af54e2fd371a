#include "compute/map.h"
#include "speech/activation_kernels.h"
#include "speech/layer.h"
#include "speech/model_tensors.h"
#include "speech/statistics_kernels.h"

namespace hone::speech {
namespace {

class ActivationLayer : public Layer {
 public:
  explicit ActivationLayer(const LayerSetup& setup)
      : setup_(setup),
        device_(setup.device),
        cols_(setup.component.output_dim),
        sums_(device_, 3 * size_t(cols_)),
        gradient_sums_(device_, 2 * size_t(cols_)) {}

  LayerTraits Traits(Pass /*pass*/) const override { return {.backward_reads_output = true}; }

 protected:
  void RecordValues(const Operands& operands, const double* slopes) const {
    ForEach(device_, cols_,
            RecordSumsOp{setup_.new_statistics, ActivationRows::kCount, float(operands.output.rows),
                         sums_.data(), slopes});
  }
  void RecordGradient(const Operands& operands) const {
    ForEach(device_, cols_,
            RecordSumsOp{setup_.new_statistics, ActivationRows::kGradientCount,
                         float(operands.output.rows), gradient_sums_.data() + cols_, nullptr});
  }

  LayerSetup setup_;
  Device& device_;
  int cols_;
  // As ActivateOp and ActivateBackwardOp make them.
  Buffer<double> sums_;
  Buffer<double> gradient_sums_;
};

template <class Function>
class ElementwiseLayer : public ActivationLayer {
 public:
  explicit ElementwiseLayer(const LayerSetup& setup)
      : ActivationLayer(setup), repair_(device_, cols_) {}

  void Forward(const Operands& operands) override {
    // Batch norm, which alone reads the sums, then goes by its stored ones.
    if (operands.pass == Pass::kInference) {
      return Map(device_, {operands.output.rows, cols_},
                 ActivateAloneOp<Function>{operands.inputs.front(), operands.output});
    }
    SumColumns(device_, {operands.output.rows, cols_},
               ActivateOp<Function>{operands.inputs.front(), operands.output}, sums_.data());
    if (setup_.Records(operands.pass)) RecordValues(operands, sums_.data() + 2 * cols_);
  }

  void Backward(const Operands& operands) override {
    if (setup_.component.self_repair.scale != 0) PlanRepair();
    SumColumns(device_, {operands.output.rows, cols_},
               ActivateBackwardOp<Function>{operands.output, operands.output_gradient,
                                            repair_.data(), operands.input_gradients.front()},
               gradient_sums_.data());
    if (setup_.Records(operands.pass)) RecordGradient(operands);
  }

  const double* OutputSums() const override { return sums_.data(); }
  const double* InputGradientSums() const override { return gradient_sums_.data(); }

 private:
  void PlanRepair() const {
    const kaldi::Component& component = setup_.component;
    const auto unless_unset = [](float threshold, float usual) {
      return threshold == kaldi::SelfRepair::kUnset ? usual : threshold;
    };
    ForEach(device_, cols_,
            PlanRepairOp{.statistics = setup_.parameters.Weights(StatisticsName(component)),
                         .new_statistics = setup_.new_statistics,
                         .step = setup_.step,
                         .node = setup_.node,
                         .block_dim = component.block_dim,
                         .lowest_slope = unless_unset(component.self_repair.lower_threshold,
                                                      Function::kLowestSlope),
                         .highest_slope = unless_unset(component.self_repair.upper_threshold,
                                                       Function::kHighestSlope),
                         .scale = component.self_repair.scale,
                         .repair = repair_.data()});
  }

  Buffer<float> repair_;
};

class SoftmaxLayer : public ActivationLayer {
 public:
  using ActivationLayer::ActivationLayer;

  void Forward(const Operands& operands) override {
    const Extent extent = {operands.output.rows, cols_};
    ForEachRow(device_, extent,
               SoftmaxOp{operands.inputs.front(), operands.output, logarithm(), in_lanes()});
    if (logarithm() || !setup_.Records(operands.pass)) return;
    SumColumns(device_, extent, MomentsOp{operands.output}, sums_.data());
    RecordValues(operands, nullptr);
  }

  void Backward(const Operands& operands) override {
    const Extent extent = {operands.output.rows, cols_};
    if (setup_.Records(operands.pass)) {
      SumColumns(device_, extent, MomentsOp{operands.output_gradient}, gradient_sums_.data());
      RecordGradient(operands);
    }
    ForEachRow(device_, extent,
               SoftmaxBackwardOp{operands.output, operands.output_gradient,
                                 operands.input_gradients.front(), logarithm(), in_lanes()});
  }

 private:
  bool logarithm() const { return setup_.component.type == kaldi::ComponentType::kLogSoftmax; }
  bool in_lanes() const { return !device_.is_gpu() || cols_ % 8 == 0; }
};

}  // namespace

std::unique_ptr<Layer> NewActivationLayer(const LayerSetup& setup) {
  switch (setup.component.type) {
    case kaldi::ComponentType::kRectifiedLinear:
      return std::make_unique<ElementwiseLayer<Rectifier>>(setup);
    case kaldi::ComponentType::kSigmoid:
      return std::make_unique<ElementwiseLayer<Sigmoid>>(setup);
    case kaldi::ComponentType::kTanh:
      return std::make_unique<ElementwiseLayer<Tanh>>(setup);
    default:
      return std::make_unique<SoftmaxLayer>(setup);
  }
}

}  // namespace hone::speech
