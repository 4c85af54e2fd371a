#pragma once

#include <chrono>

#include "base/ranks.h"
#include "copied_table.h"
#include "optim/parameters.h"
#include "train/task.h"

namespace hone::testing {

struct RegressionSettings {
  // What each of this rank's steps takes.
  std::chrono::microseconds delay{0};
  // If set, the data is a stream of so many examples.
  int64_t streamed_examples = 0;
  // The example whose target is not finite.
  int64_t poisoned = -1;
};

// Sparse linear regression with noise, for any number of ranks. The tensor `seen` is the model's
// own: like batch norm's statistics, it counts examples. It computes on the host.
class RegressionTask : public Task {
 public:
  static constexpr int kWeights = 1500;
  static constexpr int kExamplesPerPass = 6001;

  static Layout MakeLayout();

  RegressionTask(Device& device, Parameters& parameters, Ranks& ranks, RegressionSettings settings);

  TaskTraits traits() const override { return {.skip_non_finite = true, .most_skipped = 0.1}; }
  double examples_per_pass() const override;
  std::vector<WeightCopy> HandOverCopies() override { return {table_.HandOver()}; }
  Batch NextBatch(int64_t examples, double progress) override;
  void Step(double* metrics) override;
  void Pool(Exchange& exchange) override;
  void Commit(const UpdateOutcome* outcome) override;
  void Report(const StepResult& result) override { reports.push_back(result); }
  int64_t validation_examples() const override { return 1001; }
  Evaluation Validate(int64_t first, int64_t count) override;
  std::string Cursor() const override { return std::to_string(position_); }
  void Seek(const std::string& cursor) override { position_ = std::stoll(cursor); }
  OptionValues Identity() const override { return {}; }

  std::vector<StepResult> reports;

 private:
  Device& device_;
  Parameters& parameters_;
  CopiedTable table_;
  Ranks& ranks_;
  RegressionSettings settings_;
  int64_t position_ = 0;
  Share own_;
  Buffer<float> counted_;
};

}  // namespace hone::testing
