#pragma once

#include <cstdint>
#include <optional>

namespace hone {

class OptionSet;

// How ranks train together. A process on its own accepts them all, so that a command needs no
// change between a laptop and a cluster.
struct ClusterOptions {
  void Register(OptionSet& options);
  void Finish(const OptionSet& options, bool full_batch, bool averages) const;

  // The batches that one step consumes.
  int BatchesInStep(int ranks) const { return async ? 1 : ranks; }
  // The batches that options such as --steps count as one.
  int BatchesInGivenStep(int ranks) const { return scale_with_ranks ? 1 : BatchesInStep(ranks); }

  bool scale_with_ranks = false;
  std::optional<bool> shard_optimizer;
  bool narrow_gradients = false;
  int64_t sync_interval = 1;
  bool async = false;
  std::optional<int> max_staleness;
  int rank_timeout = 60;
};

}  // namespace hone
