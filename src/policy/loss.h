#pragma once

#include "policy/device_batch.h"
#include "policy/outputs.h"

namespace hone {
class OptionSet;
}

namespace hone::policy {

// For TaskTraits::gradient_scale.
inline constexpr float kGradientScale = 16;

// Places in an array of sums over positions.
struct Metric {
  enum : int {
    // The three losses, weighted. Without L2.
    kTotal,
    kValue,
    // Positions without a search value add nothing.
    kSearchValue,
    // With a teacher, the blend of the two cross-entropies.
    kPolicy,
    kAccuracy,
    kCountWithoutTeacher,
    // Against the data's policy.
    kHardCrossEntropy = kCountWithoutTeacher,
    // Of the softened student from the softened teacher, not multiplied by anything.
    kDivergence,
    kCountWithTeacher,
  };
};

struct LossOptions {
  float value_weight = 1;
  float search_value_weight = 0.15F;
  float policy_weight = 1;
  float temperature = 5;
  float distillation_weight = 0.6F;

  // --value-weight, --search-value-weight and --policy-weight.
  void Register(OptionSet& options);
  // --temperature and --distillation-weight, which act only with a teacher.
  void RegisterDistillation(OptionSet& options);
};

class Loss {
 public:
  Loss(Device& device, const LossOptions& options, int capacity);

  // Queues adding to `metrics`, in device memory: as many as Metric counts with or without a
  // `teacher`, which may be null. The gradients come multiplied by kGradientScale.
  void Add(const DeviceBatch& batch, const Outputs& outputs, const Outputs* teacher,
           double* metrics, const OutputGradients& gradients = {}) const;

 private:
  Device& device_;
  LossOptions options_;
  MatrixBuffer of_positions_;
};

}  // namespace hone::policy
