#pragma once

#include <vector>

#include "kaldi/example_shares.h"
#include "speech/runner.h"

namespace hone::speech {

// The examples to validate on. Every rank holds them all, whichever of them it has read.
class ValidationSet {
 public:
  // Keeps minibatches until they hold `most` examples. `to_the_end` reads on, which checks the rest
  // and makes the hash that of the whole. All ranks call this together.
  void Read(kaldi::ExampleShares source, Ranks& ranks, int64_t most, bool to_the_end);

  int64_t size() const { return ends_.back(); }
  // Of the examples that were read, in any order.
  uint64_t hash() const { return hash_; }
  // A minibatch that lies partly in the range counts with that share.
  Evaluation Score(Scorer& scorer, Pass pass, Share range) const;

 private:
  std::vector<kaldi::Minibatch> minibatches_;
  // The examples before each of those, and after the last.
  std::vector<int64_t> ends_ = {0};
  uint64_t hash_ = 0;
};

}  // namespace hone::speech
