#pragma once

#include <optional>
#include <string>

#include "base/options.h"
#include "optim/optimizer_options.h"
#include "optim/running_average.h"
#include "optim/schedule.h"
#include "train/cluster_options.h"

namespace hone {

class Task;

struct TrainerOptions {
  // `defaults` are those of the model at hand, and show in --help. A name such as
  // "learning-rate/sgd" gives the rate for another rule than the default one.
  void Register(OptionSet& options, const OptionValues& defaults = {});
  // Call after parsing. Fills in what depends on other options, and refuses what would not act.
  void Finish(const OptionSet& options);

  // Whether validation decides anything, rather than only being reported.
  bool ValidationSteers() const {
    return *keep_best || early_stopping > 0 || schedule.kind == ScheduleKind::kPlateau;
  }

  // Whether the run is anything but one pass, at rates that do not depend on its length.
  bool NeedsLength() const;

  // Set before Register. If false, there are checkpoints only where --checkpoint-dir says.
  bool checkpoints_beside_output = true;

  int64_t batch_size = 256;
  std::optional<int64_t> steps;
  double epochs = 1;
  std::optional<int64_t> epoch_size;
  std::optional<int64_t> stop_at_step;
  std::optional<int> steps_per_execution;

  OptimizerOptions optimizer;
  ScheduleOptions schedule;
  AverageOptions average;
  ClusterOptions cluster;

  std::optional<int64_t> validation_interval;
  int64_t rolling_validation = 0;
  int early_stopping = 0;
  std::optional<bool> keep_best;

  std::string checkpoint_dir;
  int64_t checkpoint_interval = 0;
  double checkpoint_seconds = 300;
  int keep_checkpoints = 2;
  bool resume = true;

  std::string log_dir;
  std::optional<int64_t> log_interval;
};

// The lengths and intervals of a run in steps, which depend on the size of its data.
struct RunPlan {
  RunPlan(const TrainerOptions& options, const Task& task, bool on_gpu, int ranks = 1);

  // For a run that has made `step` steps of a plan of `planned_before`, with that shift. It goes on
  // from the same share of this plan, and its steps keep their numbers.
  void CarryOn(int64_t step, int64_t planned_before, int64_t shift_before);
  int64_t planned_steps() const { return steps + shift; }
  // From 0 at the first step to 1 at the last.
  double ProgressAfter(int64_t done) const { return ShareOfRun(done + shift, planned_steps()); }
  // The first step after `done` at which the model is validated or saved.
  int64_t NextMilestone(int64_t done) const;

  // The run lasts until the data ends. `steps` is then out of reach, and passes and epochs are 0.
  bool open_ended;
  // What NextBatch moves on by.
  int64_t batch_of_all_ranks;
  int batches_in_step;
  // The options' counts of steps have been divided by this.
  int step_scale;
  double steps_per_pass;
  double examples_per_epoch;
  double steps_per_epoch;
  int64_t steps;
  // What a step's number lacks of its place in the plan, after a change in the number of ranks.
  int64_t shift = 0;
  std::optional<int64_t> stop_at_step;
  int64_t checkpoint_interval;
  int64_t validation_interval;
  int64_t log_interval;
  int steps_per_execution;

 private:
  bool stop_follows_plan_;
};

// The settings that shape a run's result, by the names of their options.
OptionValues IdentityOf(TrainerOptions options, const RunPlan& plan);
// Drops from the identities of a checkpoint and a run what another number of ranks has changed.
void ExcuseOtherRanks(OptionValues& before, OptionValues& now);

}  // namespace hone
