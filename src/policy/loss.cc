#include "policy/loss.h"

#include "base/options.h"
#include "compute/map.h"
#include "policy/loss_kernels.h"

namespace hone::policy {

void LossOptions::Register(OptionSet& options) {
  options.Add("value-weight", &value_weight, 0, 1000,
              "Weight of the value head's squared error against the game's result");
  options.Add("search-value-weight", &search_value_weight, 0, 1000,
              "Weight of the second value head's squared error against the search value");
  options.Add("policy-weight", &policy_weight, 0, 1000, "Weight of the policy's cross-entropy");
}

void LossOptions::RegisterDistillation(OptionSet& options) {
  options.Add("temperature", &temperature, 0.01, 1000,
              "Divides the teacher's and the student's logits before they are compared");
  options.Add("distillation-weight", &distillation_weight, 0, 1,
              "The teacher's share of the policy loss; the data's policy has the rest");
}

Loss::Loss(Device& device, const LossOptions& options, int capacity)
    : device_(device),
      options_(options),
      of_positions_(device, capacity, Metric::kCountWithTeacher) {}

void Loss::Add(const DeviceBatch& batch, const Outputs& outputs, const Outputs* teacher,
               double* metrics, const OutputGradients& gradients) const {
  const Matrix of_positions = of_positions_.Rows(0, batch.size());
  ForEachRow(device_, {batch.size(), kLogitColumns},
             LossOp{outputs, teacher == nullptr ? Outputs() : *teacher, batch.targets(),
                    batch.policy(), options_, gradients, of_positions});
  const int count = teacher == nullptr ? Metric::kCountWithoutTeacher : Metric::kCountWithTeacher;
  ForEachRow(device_, {count, batch.size()}, AddMetricOp{of_positions, metrics});
}

}  // namespace hone::policy
