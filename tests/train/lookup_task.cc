#include "lookup_task.h"

#include <algorithm>
#include <cmath>

namespace hone::testing {

Layout LookupTask::MakeLayout() {
  Layout layout;
  layout.Add({"table", {kRows, 1}});
  return layout;
}

LookupTask::LookupTask(Device& device, Parameters& parameters, LookupSettings settings)
    : device_(device),
      parameters_(parameters),
      table_(device, parameters),
      settings_(std::move(settings)),
      listed_(device, kBatchSize) {}

std::vector<SparseTable> LookupTask::sparse_tables() const {
  return {{"table", listed_.data(), kBatchSize}};
}

double LookupTask::examples_per_pass() const {
  if (!settings_.streamed_batches) return kExamplesPerPass;
  return std::ceil(0.75 * kBatchSize * batches_per_pass());
}

Batch LookupTask::NextBatch(int64_t examples, double progress) {
  const int64_t number = position_ / kBatchSize + 1;
  if (number == settings_.dies_at) Fail("died");
  if (!counted && number > settings_.streamed_batches.value_or(number)) return {};
  const int64_t gap = settings_.streamed_batches && number % 2 == 0 ? examples / 2 : 0;
  position_ += gap;
  examples -= gap;
  settings_.on_batch();
  ++batches_made;
  progresses.push_back(progress);
  rows_.assign(kBatchSize, -1);
  targets_.resize(examples);
  for (int64_t i = 0; i < examples; ++i, ++position_) {
    rows_.at(i) = position_ * 7 % kRows;
    // The noise of a row sums to zero over a pass.
    const int visit = position_ % kExamplesPerPass / kRows;
    targets_[i] = Target(rows_[i]) + 0.05 * (visit - 2);
  }
  if (std::ranges::count(settings_.poisoned, number) > 0) targets_[0] = NAN;
  listed_.Upload(rows_);
  return {0, examples, static_cast<double>(examples), fmt::format("batch-{}", number)};
}

void LookupTask::Step(double* metrics) {
  const std::vector<float> weights = table_.ForStep();
  std::vector<float> gradients = parameters_.gradients.Download();
  if (gradients != std::vector<float>(gradients.size())) Fail("the gradients are not zero");
  double sums[2];
  device_.Download(sums, metrics, sizeof sums);
  for (size_t i = 0; i < targets_.size(); ++i) {
    const double error = double{weights[rows_[i]]} - targets_[i];
    gradients[rows_[i]] += error * settings_.traits.gradient_scale;
    sums[0] += error * error / 2;
    sums[1] += std::abs(error) < 0.5 ? 1 : 0;
  }
  parameters_.gradients.Upload(gradients);
  device_.Upload(metrics, sums, sizeof sums);
}

void LookupTask::Commit(const UpdateOutcome* outcome) {
  device_.Download(&commits.emplace_back(), outcome, sizeof *outcome);
  if (batches_made == settings_.spoils_at)
    parameters_.weights.Upload(std::vector{settings_.spoilt_weight});
}

Evaluation LookupTask::Validate(int64_t first, int64_t count) {
  validated.emplace_back(first, count);
  const std::vector<float> weights = table_.ForValidation();
  Evaluation result = {{0, 0}, count};
  for (int64_t i = first; i < first + count; ++i) {
    const double error = weights[i % kRows] - settings_.validation_share * Target(i % kRows);
    result.metrics[0] += error * error / 2 / count;
    result.metrics[1] += std::abs(error) < 0.5 ? 1.0 / count : 0;
  }
  return result;
}

}  // namespace hone::testing
