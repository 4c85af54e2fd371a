#pragma once

#include <memory>
#include <set>
#include <string>

#include "base/ranks.h"
#include "base/stopwatch.h"
#include "train/checkpoint.h"
#include "train/checkpoint_folder.h"
#include "train/trainer.h"

namespace hone {

// Where a run keeps its checkpoints, and when the clock asks for one. Only the leader writes them,
// but all ranks read them. The constructor, Resume and Write are collective.
class Checkpointer {
 public:
  Checkpointer(const TrainingJob& job, const TrainerOptions& options, Ranks& ranks);

  // False if there is nowhere to put them.
  bool enabled() const { return !folder_path_.empty(); }
  const std::string& folder() const { return folder_path_; }
  // Empty before the first.
  const std::string& newest() const { return newest_; }

  // False if there is nothing to resume from.
  bool Resume(RunState& run);
  // Warns if the disk cannot take one more.
  void CheckRoom(const RunState& run) const;
  void Write(int64_t step, const RunState& run);

  void StartClock() { since_last_.Restart(); }
  bool TimeIsUp() const;

 private:
  // Reads a checkpoint that this process has neither written nor loaded, once.
  bool IsWhole(const std::string& path);

  const TrainerOptions& options_;
  Ranks& ranks_;
  // The leader's.
  std::unique_ptr<CheckpointFolder> folder_;
  std::string folder_path_;
  std::string newest_;
  std::set<std::string> whole_;
  Stopwatch since_last_;
};

}  // namespace hone
