// Runs of chains in a temporary file, to be merged at random.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/random.h"
#include "base/threads.h"
#include "binpack/chain_batch.h"
#include "io/file.h"

namespace hone::binpack {

class ShuffledRuns {
 public:
  // Each of the `threads` that write runs holds a piece.
  ShuffledRuns(const std::string& folder, int threads)
      : file_(File::Temporary(folder)), held_(threads) {}

  // The most disk space that `bytes` of chains can take.
  static uint64_t DiskSpaceFor(uint64_t bytes);
  // How many runs Merge() can read within `memory_bytes`.
  static uint64_t MostRuns(uint64_t memory_bytes);

  // Draws all of the batch. Its last pieces are written while the caller fills it again.
  void Add(ChainBatch& batch);
  size_t count() const { return runs_.size(); }

  // All interleavings are equally likely, so uniformly shuffled runs give a uniform whole.
  // No run can be added afterwards.
  void Merge(uint64_t memory_bytes, Random random, const PieceSink& sink);

 private:
  struct Run {
    uint64_t begin;
    uint64_t end;
    uint64_t chains;
  };

  struct HeldPiece {
    ChainPiece piece;
    uint64_t offset = 0;
  };

  void Store(HeldPiece& held) const;

  File file_;
  std::vector<Run> runs_;
  std::vector<HeldPiece> held_;
  BackgroundTask storing_;
};

}  // namespace hone::binpack
