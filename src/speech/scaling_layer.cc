#include <algorithm>
#include <cmath>

#include "compute/map.h"
#include "speech/layer.h"
#include "speech/scaling_kernels.h"

namespace hone::speech {
namespace {

using kaldi::ComponentType;

class ScalingLayer : public Layer {
 public:
  explicit ScalingLayer(const LayerSetup& setup)
      : setup_(setup), component_(setup.component), scales_(setup.device, component_.scales) {}

  LayerTraits Traits(Pass pass) const override {
    return {.changes_nothing = !IsRandom(pass) && FixedFactor() == 1 && component_.scales.empty()};
  }

  void Forward(const Operands& operands) override {
    if (Traits(operands.pass).changes_nothing) return;
    Scale(operands, operands.inputs.front(), operands.output);
  }

  void Backward(const Operands& operands) override {
    const Matrix& in = operands.output_gradient;
    const Matrix& out = operands.input_gradients.front();
    if (!Traits(operands.pass).changes_nothing) return Scale(operands, in, out);
    if (component_.backprop_scale != 1)
      Apply(in, out, FixedMask{component_.backprop_scale, nullptr});
  }

 private:
  bool IsRandom(Pass pass) const {
    const kaldi::DropoutSettings& dropout = component_.dropout;
    return component_.IsDropout() && !setup_.InTestMode(pass) &&
           (dropout.proportion > 0 || dropout.specaugment_max_proportion > 0);
  }

  // Only the plain kind of dropout leaves what it keeps unscaled in training.
  float FixedFactor() const {
    return component_.type == ComponentType::kDropout ? 1 - component_.dropout.proportion : 1;
  }

  template <class Mask>
  void Apply(const Matrix& in, const Matrix& out, const Mask& mask) const {
    const Matrix blocks = in.Reshaped(component_.block_dim);
    Map(setup_.device, {blocks.rows, blocks.cols},
        ScaleOp<Mask>{blocks, out.Reshaped(blocks.cols), mask});
  }

  void Scale(const Operands& operands, const Matrix& in, const Matrix& out) const {
    if (!IsRandom(operands.pass)) {
      return Apply(in, out,
                   FixedMask{FixedFactor(), scales_.size() > 0 ? scales_.data() : nullptr});
    }
    const kaldi::DropoutSettings& dropout = component_.dropout;
    const float share = dropout.proportion;
    const auto keys = [&](int period) {
      return MaskKeys{setup_.step,
                      setup_.node,
                      uint32_t(operands.sequences),
                      uint32_t(in.cols / component_.block_dim),
                      operands.times,
                      period};
    };
    if (component_.type == ComponentType::kDropout) {
      Apply(in, out, DropoutMask{keys(MaskKeys::kEveryFrame), share, 1, dropout.per_frame, false});
    } else if (component_.type == ComponentType::kSpecAugmentTimeMask) {
      const int zeroed = dropout.time_mask_max_frames;
      const int kept = std::clamp(zeroed * (1 - share) / share, 1.0F, 1e9F);
      Apply(in, out, TimeMask{keys(MaskKeys::kWholeSequence), share, zeroed, kept});
    } else if (dropout.specaugment_max_proportion > 0) {
      const int band = std::lround(component_.block_dim * dropout.specaugment_max_proportion);
      Apply(in, out,
            FrequencyMask{keys(dropout.time_period), component_.block_dim, band,
                          dropout.specaugment_max_regions});
    } else {
      Apply(in, out,
            DropoutMask{keys(dropout.time_period), share, 1 / (1 - share), false,
                        dropout.continuous});
    }
  }

  LayerSetup setup_;
  const kaldi::Component& component_;
  Buffer<float> scales_;
};

}  // namespace

std::unique_ptr<Layer> NewScalingLayer(const LayerSetup& setup) {
  return std::make_unique<ScalingLayer>(setup);
}

}  // namespace hone::speech
