#include "regression_task.h"

#include <array>
#include <cmath>
#include <thread>

#include "base/error.h"
#include "base/random.h"
#include "cluster/exchange.h"

namespace hone::testing {
namespace {

constexpr int64_t kFirstValidated = 1 << 30;

struct Example {
  explicit Example(int64_t number) {
    const Random random = Random(0, "regression").Fork(number);
    for (size_t i = 0; i < rows.size(); ++i) {
      rows[i] = static_cast<int>(random.Bits(i) % RegressionTask::kWeights);
      target += std::sin(rows[i]);
    }
    target += static_cast<double>(random.Bits(rows.size()) % 1001) / 500 - 1;
  }

  double Error(const std::vector<float>& weights) const {
    double error = -target;
    for (const int row : rows) error += weights[row];
    return error;
  }

  std::array<int, 4> rows = {};
  double target = 0;
};

}  // namespace

Layout RegressionTask::MakeLayout() {
  Layout layout;
  layout.Add({"table", {kWeights}});
  layout.Add({.name = "seen", .shape = {1}, .rate = 0});
  return layout;
}

RegressionTask::RegressionTask(Device& device, Parameters& parameters, Ranks& ranks,
                               RegressionSettings settings)
    : device_(device),
      parameters_(parameters),
      table_(device, parameters),
      ranks_(ranks),
      settings_(settings),
      counted_(device, 1) {}

double RegressionTask::examples_per_pass() const {
  return settings_.streamed_examples > 0 ? 0 : kExamplesPerPass;
}

// A pass ends with a short batch.
Batch RegressionTask::NextBatch(int64_t examples, double /*progress*/) {
  const int64_t left = settings_.streamed_examples > 0
                           ? settings_.streamed_examples - position_
                           : kExamplesPerPass - position_ % kExamplesPerPass;
  examples = std::min(examples, left);
  own_ = ranks_.ShareOf(examples);
  own_.first += position_;
  position_ += examples;
  counted_.Zero();
  return {0, own_.count, static_cast<double>(own_.count)};
}

void RegressionTask::Step(double* metrics) {
  std::this_thread::sleep_for(settings_.delay);
  const std::vector<float> weights = table_.ForStep();
  std::vector<float> gradients = parameters_.gradients.Download();
  if (gradients != std::vector<float>(gradients.size())) Fail("the gradients are not zero");
  double loss = 0;
  device_.Download(&loss, metrics, sizeof loss);
  for (int64_t number = own_.first; number < own_.end(); ++number) {
    const Example example(number);
    const double error = number == settings_.poisoned ? NAN : example.Error(weights);
    for (const int row : example.rows) gradients[row] += error;
    loss += error * error / 2;
  }
  parameters_.gradients.Upload(gradients);
  device_.Upload(metrics, &loss, sizeof loss);
  counted_.Upload(std::vector{static_cast<float>(own_.count)});
}

void RegressionTask::Pool(Exchange& exchange) { exchange.Sum({counted_.data(), 1}); }

void RegressionTask::Commit(const UpdateOutcome* outcome) {
  UpdateOutcome update;
  device_.Download(&update, outcome, sizeof update);
  if (update.skip) return;
  std::vector<float> weights = parameters_.weights.Download();
  weights[parameters_.layout["seen"].offset] += counted_.Download().front();
  parameters_.weights.Upload(weights);
}

Evaluation RegressionTask::Validate(int64_t first, int64_t count) {
  const std::vector<float> weights = table_.ForValidation();
  Evaluation result = {{0}, count};
  for (int64_t number = first; number < first + count; ++number) {
    result.metrics[0] += std::pow(Example(kFirstValidated + number).Error(weights), 2) / 2 / count;
  }
  return result;
}

}  // namespace hone::testing
