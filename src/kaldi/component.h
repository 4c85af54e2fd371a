#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/kaldi_matrix.h"

namespace hone::kaldi {

enum class ComponentType {
  kAffine,
  kNaturalGradientAffine,
  kFixedAffine,
  kLinear,
  kTdnn,
  kRectifiedLinear,
  kLogSoftmax,
  kSoftmax,
  kSigmoid,
  kTanh,
  kBatchNorm,
  kNormalize,
  kNoOp,
  kGeneralDropout,
  kDropout,
  kSpecAugmentTimeMask,
  kFixedScale
};

// Of a component's input or output, and of a node.
inline constexpr int kMostColumns = 1 << 20;

// The ranks are at least 1, and may exceed the widths.
struct NaturalGradientSettings {
  bool enabled = false;
  int rank_in = 20;
  int rank_out = 80;
  int update_period = 4;
  float history = 2000;
  float alpha_in = 4;
  float alpha_out = 4;

  bool operator==(const NaturalGradientSettings&) const = default;
};

// Of the four trained types.
struct TrainingSettings {
  // It already includes the factor.
  float learning_rate = 0.001F;
  float learning_rate_factor = 1;
  // Turns natural gradient off.
  bool is_gradient = false;
  float max_change = 0;
  float l2 = 0;
  float orthonormal_constraint = 0;
  NaturalGradientSettings natural_gradient;

  bool operator==(const TrainingSettings&) const = default;
};

// Of the five types from kRectifiedLinear to kTanh. The vectors may be empty.
struct ActivationStatistics {
  std::vector<float> value_mean;
  std::vector<float> derivative_mean;
  double count = 0;
  std::vector<float> gradient_rms;
  double gradient_count = 0;
  double dims_repaired = 0;
  double dims_processed = 0;

  bool operator==(const ActivationStatistics&) const = default;
};

struct SelfRepair {
  static constexpr float kUnset = -1000;

  float lower_threshold = kUnset;
  float upper_threshold = kUnset;
  float scale = 0;

  bool operator==(const SelfRepair&) const = default;
};

struct DropoutSettings {
  // For kSpecAugmentTimeMask, the share of frames that are zeroed.
  float proportion = 0;
  bool per_frame = false;
  int time_period = 0;
  bool continuous = false;
  float specaugment_max_proportion = 0;
  int specaugment_max_regions = 1;
  int time_mask_max_frames = 10;

  bool operator==(const DropoutSettings&) const = default;
};

// One of nnet3's components. Members that its type lacks keep their defaults.
struct Component {
  std::string name;
  ComponentType type = ComponentType::kNoOp;
  // These three are set for every type. A kTdnn's input_dim is that of one frame.
  int input_dim = 0;
  int output_dim = 0;
  int block_dim = 0;

  // [outputs][time offsets * inputs]. The bias may be empty.
  DenseMatrix weights;
  std::vector<float> bias;
  std::vector<int32_t> time_offsets = {0};
  TrainingSettings training;

  ActivationStatistics activation;
  SelfRepair self_repair;

  // Batch norm. The vectors have block_dim elements. Rounding can leave a variance just below 0.
  double count = 0;
  std::vector<float> mean;
  std::vector<float> variance;
  float epsilon = 0.001F;
  // For kNormalize too.
  float target_rms = 1;
  bool add_log_stddev = false;

  // Batch norm and the three kinds of dropout.
  bool test_mode = false;
  DropoutSettings dropout;
  float backprop_scale = 1;
  std::vector<float> scales;

  bool IsTrained() const {
    return type <= ComponentType::kTdnn && type != ComponentType::kFixedAffine;
  }
  bool IsActivation() const {
    return type >= ComponentType::kRectifiedLinear && type <= ComponentType::kTanh;
  }
  bool IsDropout() const {
    return type >= ComponentType::kGeneralDropout && type <= ComponentType::kSpecAugmentTimeMask;
  }
  bool operator==(const Component&) const = default;
};

// Such as TdnnComponent.
std::string_view NameOf(ComponentType type);

// Sets the widths that follow from the other members. A block_dim of 0 becomes the whole row.
void DeriveWidths(Component& component);
// Fails, naming the component, unless its sizes agree and its numbers are finite and in range.
void CheckComponent(const Component& component);

// With kShapes, a trained component's matrix is stored as its size alone and read back without
// values. Only Hone reads that form.
enum class StoredWeights { kValues, kShapes };

// From <ComponentName> to the closing token. Neither checks the component.
Component ReadComponent(KaldiReader& reader, StoredWeights stored);
void WriteComponent(KaldiWriter& writer, const Component& component, StoredWeights stored);

}  // namespace hone::kaldi
