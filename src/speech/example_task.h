#pragma once

// What frame-level and sequence training have in common.

#include "kaldi/acoustic_model.h"
#include "kaldi/example_shares.h"
#include "speech/runner.h"
#include "train/model_kind.h"
#include "train/trainer_options.h"

namespace hone::speech {

struct ExampleTaskOptions {
  kaldi::ExampleSourceOptions source;
  NetworkOptions network;
  bool zero_statistics = true;
  // Kaldi's rates are for summed gradients, those of the other rules for means.
  bool sum_gradients = true;
  // Whether the ranks take their minibatches together.
  bool in_step = true;

  void Register(OptionSet& options);
  // Call after parsing.
  void Finish(const OptionSet& options, const TrainerOptions& loop);
};

// Trains a network on the minibatches of Kaldi's tables.
class ExampleTask : public Task {
 public:
  TaskTraits traits() const override;
  double examples_per_pass() const override { return counted_ ? Summary().examples : 0; }
  int64_t batches_per_pass() const override;
  void CountPass(int64_t batch_size) override;

  Batch NextBatch(int64_t examples, double progress) override;
  void Step(double* metrics) override { runner_.Run(metrics); }
  void Pool(Exchange& exchange) override { runner_.network().Pool(exchange); }
  void Commit(const UpdateOutcome* outcome) override { runner_.network().Commit(outcome); }
  void Report(const StepResult& result) override;

  std::string Cursor() const override { return source_.Cursor(); }
  void Seek(const std::string& cursor) override { source_.Seek(cursor); }
  OptionValues Identity() const override;
  void List(SavedState& state) override;
  void Settle() override { runner_.network().Settle(); }

  // Gives batch norm that no minibatch has reached the statistics that it started with.
  void Complete(Model& trained) const override;

 protected:
  // `model` must outlive this.
  ExampleTask(const kaldi::AcousticModel& model, std::unique_ptr<Objective> objective,
              const ExampleTaskOptions& options, const TaskInputs& inputs,
              kaldi::ExampleSource::Filter keep = {});

  const kaldi::AcousticModel& start() const { return start_; }
  Runner& runner() { return runner_; }
  const kaldi::ExampleShares& source() const { return source_; }
  // The share that NextBatch took last.
  const kaldi::Minibatch& minibatch() const { return minibatch_; }
  bool has_begun() { return runner_.network().steps() > 0; }
  const kaldi::PassSummary& Summary() const { return source_.Summary(); }

 private:
  const kaldi::AcousticModel& start_;
  ExampleTaskOptions options_;
  int rank_count_;
  std::unique_ptr<Objective> objective_;
  Runner runner_;
  kaldi::ExampleShares source_;
  bool counted_ = false;
  kaldi::Minibatch minibatch_;
  // Of all ranks.
  double frames_ = 0;
};

}  // namespace hone::speech
