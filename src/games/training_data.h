#pragma once

// The positions that a policy network trains on. `files` are chunks, PGN, lc0 records, and folders
// or tar archives of those.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "base/ranks.h"
#include "games/data_options.h"
#include "games/sample.h"

namespace hone::games {

// For one thread at a time; the work is spread over the pool. Every batch is overwritten whole.
class TrainingData {
 public:
  // Loads the games, or those of the first window. `run_steps` is the default of --window-steps,
  // and 0 if the run's length is unknown.
  TrainingData(const std::vector<std::string>& files, const TrainingDataOptions& options,
               uint64_t seed, int64_t run_steps = 0);
  ~TrainingData();

  // The batch of the next step. It depends on the seed and on the counts asked for so far, and on
  // nothing else. It takes about a microsecond a position, so there is no need to read ahead; doing
  // so could ask for a window whose games do not exist yet.
  void Next(int64_t count, SampleBatch& batch);
  // This rank's share of a batch that stands for these steps. It is drawn from the window of the
  // first, except that a window never moves back.
  void Next(int64_t count, Share steps, const Ranks& ranks, SampleBatch& batch);
  int64_t steps_taken() const;

  // Batch `number` of a second order, of the games that the last step drew from. It is the same for
  // every step, and does not disturb Next.
  void Draw(int64_t number, int64_t count, SampleBatch& batch) const;

  // Without those held out. With a window, these two are of the first.
  int64_t positions_per_pass() const;
  bool has_search_values() const;

  // 0 if there are none. It may change when a window moves, but never to or from 0.
  int64_t validation_positions() const;
  // Part of a shuffled order that is the same for every seed.
  void ReadValidation(int64_t first, int64_t count, SampleBatch& batch) const;

  // As for a Task. With a window, the files are not part of the identity: the cursor lists those
  // that have been read, and Seek fails if they have changed.
  std::string Cursor() const;
  void Seek(const std::string& cursor);
  OptionValues Identity() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

// Hands every position of the files to `consume` once, in order, in batches of `batch_size` and a
// last one that may be smaller.
void ReadEveryPosition(const std::vector<std::string>& files, const EvaluationDataOptions& options,
                       int64_t batch_size, FunctionRef<void(const SampleBatch&)> consume);

}  // namespace hone::games
