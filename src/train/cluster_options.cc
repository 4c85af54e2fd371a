#include "train/cluster_options.h"

#include "base/options.h"

namespace hone {

void ClusterOptions::Register(OptionSet& options) {
  options.Section("Under mpirun or srun");
  options.Add("scale-with-ranks", &scale_with_ranks,
              "Read rates and counts of steps as those of one process: with R, counts are divided "
              "by R, and rates multiplied by it unless they are cyclic");
  options.Add("shard-optimizer", &shard_optimizer,
              "Let each rank update a part of the weights; by default if one tensor holds most of "
              "them. It changes results only by rounding");
  options.AddChoice("gradient-bits", &narrow_gradients, {{"32", false}, {"16", true}},
                    "Size of the numbers in which ranks sum their gradients");
  options.Add("sync-interval", &sync_interval, 1, 1e9,
              "Above 1, ranks update their own models, and average them after so many steps");
  options.Add("async", &async,
              "Apply each rank's gradient when it arrives, as a step of its own. Such a run cannot "
              "be repeated exactly");
  options.Add("max-staleness", &max_staleness, 0, 1e9,
              "Drop a gradient that has missed more updates than this; by default 1.5 for each "
              "rank, less 2");
  options.Add("rank-timeout", &rank_timeout, 2, 1e9,
              "Seconds without a sign of life after which a rank is taken for dead");
}

void ClusterOptions::Finish(const OptionSet& options, bool full_batch, bool averages) const {
  if (full_batch) {
    options.Refuse(
        {"scale-with-ranks", "shard-optimizer", "gradient-bits", "sync-interval", "async"},
        "with --optimizer=owlqn");
  }
  if (async) {
    options.Refuse({"shard-optimizer", "gradient-bits", "sync-interval"}, "with --async");
  } else {
    options.Refuse({"max-staleness"}, "without --async");
  }
  if (sync_interval == 1) return;
  options.Refuse({"shard-optimizer", "gradient-bits"}, "with --sync-interval");
  if (averages) FailUsage("--average-window cannot be combined with --sync-interval");
}

}  // namespace hone
