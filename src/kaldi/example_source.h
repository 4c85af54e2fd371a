#pragma once

// The minibatches that speech trainers and evaluators work on.

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kaldi/example.h"

namespace hone {
class OptionSet;
}

namespace hone::kaldi {

struct ExampleSourceOptions {
  // Kaldi's rules, such as 64, 32,16 or 300=32/150=64.
  std::string minibatch_size = "64";
  // 1 keeps the order, which is what an evaluator wants.
  int buffer_size = 5000;
  int frame_shift = 0;
  // A minibatch is for so many ranks: its sizes are multiplied, and as many merged examples make
  // one.
  int ranks = 1;

  // Adds --minibatch-size, --buffer-size and --frame-shift.
  void Register(OptionSet& options);
};

// The same for every pass.
struct PassSummary {
  // A merged example counts once for each of its sequences.
  int64_t examples = 0;
  int64_t minibatches = 0;
  // The parts of those that the ranks get, without the empty ones.
  int64_t shares = 0;
  // The examples that the filter turned away.
  int64_t held_out = 0;
  // Of all that the tables hold, in order and in any order. The second adds up over tables.
  uint64_t hash = 0;
  uint64_t unordered_hash = 0;
};

// A merged example (see IsMerged) is a minibatch as it stands, and keeps its place. The others are
// shuffled and grouped by shape, and none is left over. The order depends on the seed and the
// pass, and not on the number of threads. With several threads, one reads ahead.
class ExampleSource {
 public:
  // Whether to use an example. It may be called on another thread.
  using Filter = std::function<bool(const Example&)>;

  // Each of `tables` is an rspecifier or the name of an archive. Nothing is read yet.
  ExampleSource(const std::vector<std::string>& tables, const ExampleSourceOptions& options,
                uint64_t seed, Filter keep = {});
  ~ExampleSource();

  // False at the end of a pass; the call after that begins the next. Damaged data and a failed
  // command throw, and so does a second pass over standard input.
  bool Next(Minibatch& minibatch);
  // The number of passes that have ended.
  int64_t pass() const { return place_.pass; }

  // False if a table is standard input or a named pipe.
  bool CanReadAgain() const;
  // Reads the tables once more, apart from Next, and so fails unless CanReadAgain.
  PassSummary Summarize() const;

  // The place after the last minibatch taken. It holds for any sizes and any number of ranks.
  std::string Cursor() const;
  // Reads that pass up to the place, and fails if the minibatches are not what they were. At the
  // end of what can be read only once, it checks the whole of that.
  void Seek(const std::string& cursor);
  // Passes over so many minibatches of that pass, or to its end, and checks nothing.
  void SkipTo(int64_t pass, int64_t minibatches);

 private:
  struct Setup;
  class Pass;
  // The minibatches of a pass before `end` were made in this way.
  struct Leg {
    int64_t end;
    int ranks;
    std::string sizes;
  };
  struct Place {
    int64_t pass = 0;
    int64_t minibatches = 0;
    uint64_t hash = 0;
    // Those of earlier runs, which had other sizes.
    std::vector<Leg> legs = {};
  };

  static Place ParseCursor(const std::string& cursor);

  std::unique_ptr<const Setup> setup_;
  std::unique_ptr<Pass> reading_;
  Place place_;
  bool opened_ = false;
};

}  // namespace hone::kaldi
