#pragma once

// What one rank gets of each minibatch of a job.

#include <optional>

#include "base/ranks.h"
#include "kaldi/example_source.h"

namespace hone::kaldi {

// Either all ranks read the same tables, form the same minibatches and cut them up, or each reads
// its own shards (see shard_names.h). A pass then lasts as long as the longest.
//
// All ranks make the same calls together. Without `in_step` they may call Next and Cursor at their
// own pace, once they have called Summary, and may all Seek to the cursor of any one.
class ExampleShares {
 public:
  // The sizes of `options` are for each rank.
  ExampleShares(const std::vector<std::string>& tables, ExampleSourceOptions options, uint64_t seed,
                Ranks& ranks, ExampleSource::Filter keep = {}, bool in_step = true);

  // False at the end of a pass. A share may be empty. Fails if ranks that should have read the same
  // examples have not.
  bool Next(Minibatch& share);
  // The number of that share's first sequence within the whole minibatch.
  int64_t first_sequence() const { return first_sequence_; }

  bool CanReadAgain() const { return source_.CanReadAgain(); }
  // Of the whole job. It reads the data, the first time.
  const PassSummary& Summary() const;

  // One that was made with shards holds only for that number of ranks.
  std::string Cursor() const;
  void Seek(const std::string& cursor);

 private:
  bool NextOfCommonTables(Minibatch& share);
  bool NextOfOwnShards(Minibatch& share);
  // The number of ranks that have their own shards, or 1.
  int readers() const { return has_shards_ ? ranks_.size() : 1; }

  Ranks& ranks_;
  bool in_step_;
  bool has_shards_;
  ExampleSource source_;
  mutable std::optional<PassSummary> summary_;
  int64_t first_sequence_ = 0;
  // The job's place among shards. The source is a pass ahead once this rank's have run out.
  int64_t pass_ = 0;
  int64_t minibatches_ = 0;
};

// Everybody gets everybody's share, by rank.
std::vector<Minibatch> GatherShares(Ranks& ranks, Minibatch share);

}  // namespace hone::kaldi
