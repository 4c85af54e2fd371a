// Runs of chains in a temporary file, to be merged at random.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/random.h"
#include "binpack/chain_batch.h"
#include "io/file.h"

namespace hone::binpack {

class ShuffledRuns {
 public:
  explicit ShuffledRuns(const std::string& folder) : file_(File::Temporary(folder)) {}

  // The most disk space that `bytes` of chains can take.
  static uint64_t DiskSpaceFor(uint64_t bytes);
  // How many runs Merge() can read within `memory_bytes`.
  static uint64_t MostRuns(uint64_t memory_bytes);

  void Add(const ChainBatch& batch, int threads = 1);
  size_t count() const { return runs_.size(); }

  // Takes each next chain from a run chosen in proportion to the chains that it has left. All
  // interleavings are then equally likely, so uniformly shuffled runs give a uniform whole.
  void Merge(uint64_t memory_bytes, Random random, const PieceSink& sink) const;

 private:
  struct Run {
    uint64_t begin;
    uint64_t end;
    uint64_t chains;
  };

  File file_;
  std::vector<Run> runs_;
};

}  // namespace hone::binpack
