#pragma once

#include "kge/objective.h"
#include "kge/ranking.h"
#include "kge/running_statistics.h"
#include "train/task.h"

namespace hone::kge {

struct ValidationOptions {
  std::string queries = "sp_,_po";
  Filter filter = Filter::kTrainValid;
  Ties ties = Ties::kRoundedMean;

  void Register(OptionSet& options);
};

struct GraphTaskInputs {
  Device& device;
  const Architecture& net;
  Parameters& parameters;
  const Graph& graph;
  const ObjectiveOptions& objective;
  ValidationOptions validation;
  // For each rank.
  int64_t batch_size;
  uint64_t seed;
  // Whether an epoch is to count as whole batches, its short last one included.
  bool counts_whole_batches = true;
  Ranks& ranks = Ranks::Alone();

  int64_t global_batch_size() const { return batch_size * ranks.size(); }
};

// An epoch is a fresh shuffle of all examples, cut into batches; the short last one is kept.
// Validation ranks the valid split, and selects on its MRR.
class GraphTask : public Task {
 public:
  explicit GraphTask(const GraphTaskInputs& inputs);

  int64_t examples() const { return examples_.size(); }
  int64_t batches_per_epoch() const { return (examples_.size() - 1) / in_.global_batch_size() + 1; }

  TaskTraits traits() const override;
  double examples_per_pass() const override;
  std::vector<WeightCopy> HandOverCopies() override { return objective_.HandOverCopies(); }
  Batch NextBatch(int64_t examples, double progress) override;
  void Step(double* metrics) override;
  void Pool(Exchange& exchange) override { statistics_.Pool(exchange, share_of_batch_); }
  void Commit(const UpdateOutcome* /*outcome*/) override { statistics_.Restore(); }
  void AfterUpdate() override { objective_.Constrain(); }

  int64_t validation_examples() const override { return std::ssize(in_.graph.valid); }
  Evaluation Validate(int64_t first, int64_t count) override;

  std::string Cursor() const override { return FormatValue(std::vector{epoch_, position_}); }
  void Seek(const std::string& cursor) override;
  OptionValues Identity() const override;

 private:
  void StartEpoch(int64_t epoch);

  GraphTaskInputs in_;
  ExampleSet examples_;
  Objective objective_;
  RunningStatistics statistics_;
  Ranker ranker_;
  std::vector<int32_t> order_;
  int64_t epoch_ = 0;
  int64_t position_ = 0;
  // This rank's, of the last batch.
  float share_of_batch_ = 0;
};

// One pass of all ranks over the training examples, without dropout or updates. The metrics are the
// mean loss with penalties, and the penalties.
Evaluation MeasureLoss(const GraphTaskInputs& inputs);

}  // namespace hone::kge
