#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <string>

#include "base/random.h"
#include "copied_table.h"
#include "train/trainer.h"

namespace hone::testing {

struct LookupSettings {
  TaskTraits traits = {.metrics = {"loss/overall loss", "accuracy/close"}, .gradient_scale = 4};
  int64_t validation_examples = 50;
  // Validation wants this share of what training wants, so it is best partway through.
  float validation_share = 1;
  // The batches, from 1, with a target that is not finite.
  std::vector<int64_t> poisoned;
  // NextBatch throws at this batch, as if the process had died.
  int64_t dies_at = 0;
  std::function<void()> on_batch = [] {};
  std::string data = "a";
  // If set, the length is unknown, and a pass is this many batches, every other one half full.
  std::optional<int64_t> streamed_batches;
  // Commit spoils a weight at this batch.
  int64_t spoils_at = 0;
  float spoilt_weight = INFINITY;
};

// The smallest task: an example names a row of a table, and wants that weight to be its target.
// It computes on the host, so it needs a device that does not capture graphs.
class LookupTask : public Task {
 public:
  static constexpr int kRows = 40;
  static constexpr int kExamplesPerPass = 200;
  static constexpr int kBatchSize = 8;

  static Layout MakeLayout();
  static float Target(int row) { return 1 + row % 5; }

  LookupTask(Device& device, Parameters& parameters, LookupSettings settings);

  TaskTraits traits() const override { return settings_.traits; }
  double examples_per_pass() const override;
  int64_t batches_per_pass() const override { return counted ? *settings_.streamed_batches : 0; }
  void CountPass(int64_t /*batch_size*/) override { counted = true; }
  std::vector<SparseTable> sparse_tables() const override;
  std::vector<WeightCopy> HandOverCopies() override { return {table_.HandOver()}; }
  Batch NextBatch(int64_t examples, double progress) override;
  void Step(double* metrics) override;
  void Commit(const UpdateOutcome* outcome) override;
  void Report(const StepResult& result) override { reports.push_back(result); }
  void Settle() override { settled_at.push_back(reports.size()); }
  int64_t validation_examples() const override { return settings_.validation_examples; }
  Evaluation Validate(int64_t first, int64_t count) override;
  std::string Cursor() const override { return std::to_string(position_); }
  void Seek(const std::string& cursor) override { position_ = std::stoll(cursor); }
  OptionValues Identity() const override { return {{"data", settings_.data}}; }

  bool counted = false;
  int64_t batches_made = 0;
  std::vector<UpdateOutcome> commits;
  std::vector<StepResult> reports;
  std::vector<size_t> settled_at;
  std::vector<double> progresses;
  std::vector<std::pair<int64_t, int64_t>> validated;

 private:
  Device& device_;
  Parameters& parameters_;
  CopiedTable table_;
  LookupSettings settings_;
  int64_t position_ = 0;
  Buffer<int32_t> listed_;
  std::vector<int32_t> rows_;
  std::vector<float> targets_;
};

}  // namespace hone::testing
