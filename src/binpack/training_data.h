// The positions that a trainer sees: several binpacks, filtered, mixed and shuffled.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "base/ranks.h"
#include "binpack/data_options.h"
#include "binpack/training_position.h"

namespace hone::binpack {

// A place in the stream. It means the same under the same files, options and seed.
struct DataCursor {
  uint64_t block = 0;
  uint64_t position = 0;  // Within the block.

  bool operator==(const DataCursor&) const = default;
};

struct Readers {
  Ranks& ranks = Ranks::Alone();
  // Otherwise Read does not talk to the other ranks. Each then reads whole blocks of its own, and
  // has a cursor of its own.
  bool in_step = true;
  // Gives the same stream in less than half the memory, but decodes little ahead of the reader.
  bool short_of_memory = false;
};

// An endless stream that depends on the seed but not on the number of threads or ranks. For one
// thread at a time; the decoding happens in the background. Ranks make their calls together.
class TrainingData {
 public:
  // Checks the framing of every file and samples it.
  TrainingData(const std::vector<std::string>& files, const TrainingDataOptions& options,
               uint64_t seed, const ScoreModel& score_model, const Readers& readers = {});
  ~TrainingData();

  // Moves on by `batch` positions, puts this rank's share of them at the start of `room`, and
  // returns how many that is. With several ranks, a change of size makes them decode again.
  int64_t Read(int64_t batch, std::span<TrainingPosition> room);

  // Never in the stream, and the same for every seed. Empty if nothing could be held out.
  const std::vector<TrainingPosition>& validation() const;

  // How many positions the filters keep of all the files, without those held out. It is exact if
  // the sample covers the files and no filter is random.
  int64_t positions_per_pass() const;

  // Just after the last position read.
  DataCursor cursor() const;
  void Seek(DataCursor cursor);

  // A hash of the files' content that reads little of each, and ignores their names and dates.
  uint64_t Fingerprint() const;

  // Each file's share of what has been read, its fitted score scale, and the drops per filter.
  void LogSummary() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Hands every kept position of the files to `consume` once, in order, on the calling thread.
void ReadEveryPosition(const std::vector<std::string>& files, const EvaluationDataOptions& options,
                       const ScoreModel& score_model,
                       FunctionRef<void(std::span<const TrainingPosition>)> consume);

}  // namespace hone::binpack
