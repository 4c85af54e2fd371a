#pragma once

// Sequence training and its diagnostic, with the options of nnet3-discriminative-train and
// nnet3-discriminative-compute-objf.

#include <string>
#include <vector>

#include "cluster/cluster.h"
#include "speech/example_task.h"
#include "speech/inert_options.h"
#include "speech/sequence_log.h"

namespace hone::speech {

struct SequenceTrainingOptions {
  void Register(OptionSet& options);
  void Finish(const OptionSet& options);

  SequenceOptions criterion;
  ExampleTaskOptions task;
  TrainerOptions loop;
  InertOptions inert;
  // Whether the components' own learning rates stand in for --learning-rate.
  bool own_rates = true;
  bool dropout_test_mode = true;
  int64_t print_interval = 100;
  bool binary = true;
  bool raw = true;
};

struct SequenceTrainingJob {
  Device& device;
  std::string model;
  std::string examples;
  Output& output;
  uint64_t seed = 0;
  Cluster* cluster = nullptr;
};

struct SequenceTrainingResult {
  std::vector<OutputResult> outputs;
  int64_t clipped_minibatches = 0;
};

// Trains, logs as Kaldi does, and writes the output last.
SequenceTrainingResult TrainSequences(const SequenceTrainingJob& job,
                                      const SequenceTrainingOptions& options);

struct SequenceEvaluationOptions {
  void Register(OptionSet& options);
  void Finish(const OptionSet& options) const;

  SequenceOptions criterion;
  kaldi::ExampleSourceOptions source = {.buffer_size = 1};
  InertOptions inert;
  bool batch_norm_test_mode = true;
  bool dropout_test_mode = true;
};

// Logs as Kaldi does. There is one result at least.
std::vector<OutputResult> EvaluateSequences(Device& device, const std::string& model_file,
                                            const std::string& examples,
                                            const SequenceEvaluationOptions& options,
                                            uint64_t seed = 0);

}  // namespace hone::speech
