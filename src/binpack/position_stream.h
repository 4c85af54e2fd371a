// The blocks of a maker as one stream, cut into batches, of which each rank reads its share.
//
// Ranks take turns at making blocks. When the positions run out, they hold a round: each has made
// one block meanwhile, and deals it out to the ranks in whose shares its positions fall. So a rank
// decodes and stores as much as a process on its own, and the order does not depend on the ranks.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "base/ranks.h"
#include "base/threads.h"
#include "binpack/block_maker.h"
#include "binpack/training_data.h"

namespace hone::binpack {

class PositionStream {
 public:
  // A rank's own figures mean little; their sums over the ranks are those of the job.
  struct Tally {
    std::vector<int64_t> read_by_file;
    VerdictCounts verdicts = {};
    double seconds_waited = 0;
  };

  PositionStream(BlockMaker& maker, size_t files, const Readers& readers);

  // These three are those of TrainingData.
  int64_t Read(int64_t batch, std::span<TrainingPosition> room);
  DataCursor cursor() const { return cursor_; }
  void Seek(DataCursor cursor);

  Tally tally() const;

 private:
  // What is still to be read of a block, or of a part of one.
  struct Stretch {
    DataCursor start;
    int64_t count = 0;
    int maker = 0;
    bool ends_block = true;
  };

  void Restart();
  void Prefetch();
  // `offset` is how far into a batch the round's first position falls.
  void HoldRound(int64_t offset);
  void AgreeOnStretches();
  std::span<TrainingPosition> TakeMade(int64_t count);
  void Deal(int64_t offset, std::span<const TrainingPosition> own);
  std::vector<std::span<const std::byte>> Pack(int64_t place,
                                               std::span<const TrainingPosition> own);

  BlockMaker& maker_;
  Ranks& ranks_;
  // Those that deal to each other: all ranks, or this one alone.
  Ranks& dealers_;

  DataCursor cursor_;
  std::deque<Stretch> stretches_;
  int next_maker_ = 0;
  // This rank's positions in the stretches, if they are read in batches of this size.
  int64_t batch_ = 0;
  std::span<TrainingPosition> unread_;
  PositionBuffer buffer_;
  Block made_;
  Tally tally_;

  // Empty until the making starts. Last, so that it stops before the rest goes.
  std::optional<BackgroundTask> background_;
};

}  // namespace hone::binpack
