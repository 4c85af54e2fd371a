#pragma once

// The one training loop.

#include <optional>

#include "nnet/model.h"
#include "optim/parameters.h"
#include "train/task.h"
#include "train/trainer_options.h"

namespace hone {

class Cluster;

struct TrainingJob {
  Device& device;
  // They hold the starting model, and the task works on them.
  Parameters& parameters;
  Task& task;
  ModelHeader header;
  uint64_t seed;
  // Where the model will go. Checkpoints go beside it unless the options say otherwise.
  const Output& output;
  // The file that the starting model came from, if any.
  std::string starting_file = {};
  // The rest of the model file, such as names, so that a checkpoint is a whole model too.
  std::span<const Tensor> untrained = {};
  // Null for a process on its own.
  Cluster* cluster = nullptr;
};

struct TrainingResult {
  int64_t steps = 0;
  bool finished = false;
  bool past_stage = false;
  std::optional<double> train_loss = {};
  std::optional<double> valid_loss = {};
  double examples_per_second = 0;
};

// Trains, or resumes, up to the end of the run or of a stage. Then puts the weights that are to be
// kept into the parameters, calls `save` to write them, and logs the results for scripts. A run
// that is already past the stage does none of this, and has no losses to return.
//
// In a cluster all ranks call it, and only the leader writes anything or calls `save`.
//
// It fails, without calling `save`, if the data is empty, if too many steps were skipped, or if a
// weight is not finite.
//
// On SIGTERM, SIGINT, SIGHUP or SIGUSR1 it writes a checkpoint and throws Stopped. A run with no
// place for checkpoints leaves those signals to end the process.
TrainingResult Train(const TrainingJob& job, const TrainerOptions& options,
                     FunctionRef<void()> save);

}  // namespace hone
