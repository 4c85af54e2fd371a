#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kaldi/example_source.h"
#include "speech/objective.h"
#include "train/task.h"

namespace hone::speech {

// A network with its objective.
class Runner {
 public:
  // All but the options must outlive this.
  Runner(Device& device, const kaldi::Network& description, Parameters& parameters,
         Objective& objective, const NetworkOptions& options = {});

  Batch Load(const kaldi::Minibatch& minibatch, Pass pass, int64_t first_sequence = 0);
  // Queues the pass over what was loaded last, and may be replayed.
  void Run(double* sums);

  Device& device() const { return device_; }
  Network& network() { return network_; }
  const Objective& objective() const { return objective_; }

 private:
  Device& device_;
  const kaldi::Network& description_;
  Objective& objective_;
  Network network_;
  bool training_ = false;
};

struct Scores {
  // In the order of Objective::metrics.
  std::vector<double> sums = {};
  double frames = 0;
  int64_t examples = 0;

  Evaluation Means() const;
};

// Sums an objective over minibatches. Like a trainer, it leaves out those that are not finite, and
// fails if they are too many.
class Scorer {
 public:
  explicit Scorer(Runner& runner);

  // `share` multiplies the minibatch's sums and frames.
  void Add(const kaldi::Minibatch& minibatch, Pass pass, double share = 1);
  // The totals since the last call.
  Scores Finish();

 private:
  struct Queued {
    Batch batch;
    double share;
  };

  void Collect();

  Runner& runner_;
  Buffer<double> sums_;
  // A row of sums for each queued minibatch.
  Buffer<double> rows_;
  std::unique_ptr<Replayer> replayer_;
  std::vector<Queued> queued_;
  Scores scores_;
  int64_t minibatches_ = 0;
  int64_t skipped_ = 0;
};

// Scores every minibatch of a pass, of which there must be one.
Scores ScorePass(Runner& runner, kaldi::ExampleSource& source, Pass pass);

// Ends the tool with status 1, as Kaldi's do when they have processed nothing.
[[noreturn]] void FailWithoutFrames();

}  // namespace hone::speech
