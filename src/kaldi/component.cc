#include "kaldi/component.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "kaldi/descriptor.h"

namespace hone::kaldi {
namespace {

using enum ComponentType;

constexpr double kLargest = std::numeric_limits<float>::max();

bool HasMatrix(const Component& component) { return component.type <= kTdnn; }

class Checker {
 public:
  explicit Checker(const Component& component) : component_(component) {}

  void Check() const {
    if (HasMatrix(component_)) CheckMatrix();
    Within("the input width", component_.input_dim, 1, kMostColumns);
    Within("the output width", component_.output_dim, 1, kMostColumns);
    Require(component_.block_dim > 0 && component_.input_dim % component_.block_dim == 0,
            "<BlockDim>", fmt::format("a divisor of {}", component_.input_dim),
            component_.block_dim);
    Positive("<TargetRms>", component_.target_rms);
    Finite("<BackpropScale>", component_.backprop_scale);
    Finite("<Scales>", component_.scales);
    if (component_.IsTrained()) CheckTraining(component_.training);
    if (component_.IsActivation()) CheckActivation(component_.activation, component_.self_repair);
    if (component_.IsDropout()) CheckDropout(component_.dropout);
    if (component_.type == kBatchNorm) CheckBatchNorm();
  }

 private:
  void CheckMatrix() const {
    const std::vector<int32_t>& offsets = component_.time_offsets;
    Require(!offsets.empty(), "the number of <TimeOffsets>", "at least 1", 0);
    std::set<int32_t> seen;
    for (const int32_t offset : offsets) {
      Within("a time offset", offset, -kMostFramesAway, kMostFramesAway);
      Require(seen.insert(offset).second, "each time offset", "there once", offset);
    }
    Require(component_.weights.cols % std::ssize(offsets) == 0, "the number of columns",
            fmt::format("a multiple of the {} time offsets", offsets.size()),
            component_.weights.cols);
    Finite("the weights", component_.weights.values);
    const bool may_lack_bias = component_.type == kLinear || component_.type == kTdnn;
    Vector("<BiasParams>", component_.bias, component_.weights.rows, may_lack_bias);
  }

  void CheckTraining(const TrainingSettings& training) const {
    NotNegative("<LearningRate>", training.learning_rate);
    NotNegative("<LearningRateFactor>", training.learning_rate_factor);
    NotNegative("<MaxChange>", training.max_change);
    NotNegative("<L2Regularize>", training.l2);
    Finite("<OrthonormalConstraint>", training.orthonormal_constraint);
    const NaturalGradientSettings& natural = training.natural_gradient;
    Positive("the input rank", natural.rank_in);
    Positive("the output rank", natural.rank_out);
    Positive("<UpdatePeriod>", natural.update_period);
    Positive("<NumSamplesHistory>", natural.history);
    NotNegative("the input alpha", natural.alpha_in);
    NotNegative("the output alpha", natural.alpha_out);
  }

  void CheckActivation(const ActivationStatistics& seen, const SelfRepair& repair) const {
    Vector("<ValueAvg>", seen.value_mean, component_.output_dim, true);
    Vector("<DerivAvg>", seen.derivative_mean, component_.output_dim, true);
    Vector("<OderivRms>", seen.gradient_rms, component_.output_dim, true);
    NotNegative("<Count>", seen.count);
    NotNegative("<OderivCount>", seen.gradient_count);
    NotNegative("<NumDimsSelfRepaired>", seen.dims_repaired);
    NotNegative("<NumDimsProcessed>", seen.dims_processed);
    Finite("<SelfRepairLowerThreshold>", repair.lower_threshold);
    Finite("<SelfRepairUpperThreshold>", repair.upper_threshold);
    NotNegative("<SelfRepairScale>", repair.scale);
  }

  void CheckDropout(const DropoutSettings& dropout) const {
    Within("the proportion", dropout.proportion, 0, 1);
    // The other two types divide by the share that is kept.
    Require(component_.type == kDropout || dropout.proportion < 1, "the proportion", "below 1", 1);
    Within("<TimePeriod>", dropout.time_period, 0, kMostFramesAway);
    Within("<SpecAugmentMaxProportion>", dropout.specaugment_max_proportion, 0, 1);
    Within("<SpecAugmentMaxRegions>", dropout.specaugment_max_regions, 1, kMostColumns);
    Within("<TimeMaskMaxFrames>", dropout.time_mask_max_frames, 1, kMostFramesAway);
  }

  void CheckBatchNorm() const {
    Positive("<Epsilon>", component_.epsilon);
    NotNegative("<Count>", component_.count);
    Vector("<StatsMean>", component_.mean, component_.block_dim, false);
    Vector("<StatsVar>", component_.variance, component_.block_dim, false);
  }

  void Vector(std::string_view what, std::span<const float> values, int size,
              bool may_be_empty) const {
    Require(std::ssize(values) == size || (may_be_empty && values.empty()),
            fmt::format("the size of {}", what), std::to_string(size), values.size());
    Finite(what, values);
  }

  void Finite(std::string_view what, std::span<const float> values) const {
    const auto bad =
        std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
    if (bad != values.end()) {
      Finite(fmt::format("element {} of {}", bad - values.begin(), what), *bad);
    }
  }
  void Finite(std::string_view what, double value) const {
    Require(std::isfinite(value), what, "finite", value);
  }
  void Positive(std::string_view what, double value) const {
    Require(value > 0 && value <= kLargest, what, "positive and finite", value);
  }
  void NotNegative(std::string_view what, double value) const {
    Require(value >= 0 && value <= kLargest, what, "finite and 0 or more", value);
  }
  void Within(std::string_view what, double value, int low, int high) const {
    Require(value >= low && value <= high, what, fmt::format("from {} to {}", low, high), value);
  }

  void Require(bool holds, std::string_view what, std::string_view expected, double found) const {
    if (holds) return;
    Fail("component {} ({}): expected {} to be {}, found {:.10g}", Excerpt(component_.name),
         NameOf(component_.type), what, expected, found);
  }

  const Component& component_;
};

}  // namespace

void DeriveWidths(Component& component) {
  if (HasMatrix(component)) {
    const int frames = std::max<int>(component.time_offsets.size(), 1);
    component.input_dim = component.weights.cols / frames;
  } else if (component.type == kFixedScale) {
    component.input_dim = static_cast<int>(component.scales.size());
  }
  if (component.block_dim == 0) component.block_dim = component.input_dim;
  component.output_dim = HasMatrix(component) ? component.weights.rows : component.input_dim;
  // Widths that are out of range are left for CheckComponent to name.
  if (component.add_log_stddev && component.block_dim > 0 && component.input_dim > 0 &&
      component.input_dim <= kMostColumns) {
    component.output_dim += component.input_dim / component.block_dim;
  }
}

void CheckComponent(const Component& component) { Checker(component).Check(); }

}  // namespace hone::kaldi
