#include "train/checkpointer.h"

#include <filesystem>

#include "base/log.h"
#include "train/agreement.h"

namespace hone {
namespace {

// Null if there is nowhere to put checkpoints.
std::unique_ptr<CheckpointFolder> OpenFolder(const Output& output, const TrainerOptions& options) {
  if (!options.checkpoint_dir.empty()) {
    return std::make_unique<CheckpointFolder>(options.checkpoint_dir);
  }
  if (!options.checkpoints_beside_output) return nullptr;
  if (!output.folder().empty()) {
    return std::make_unique<CheckpointFolder>(output.name() + ".checkpoints");
  }
  if (options.stop_at_step || options.checkpoint_interval > 0) {
    FailUsage("--{} needs --checkpoint-dir, since {} is not a file",
              options.stop_at_step ? "stop-at-step" : "checkpoint-interval", output.name());
  }
  Log("Without --checkpoint-dir this run cannot resume, since {} is not a file", output.name());
  return nullptr;
}

// The run would delete that checkpoint, and could then never be repeated or resumed.
void CheckStartsElsewhere(const std::string& starting_file, const CheckpointFolder& folder) {
  for (const auto& [step, path] : folder.List()) {
    std::error_code absent;
    if (!std::filesystem::equivalent(starting_file, path, absent)) continue;
    FailUsage(
        "the starting model {} is in this run's own checkpoint folder. To resume, give the model "
        "that the run started from; for a new run, give another --checkpoint-dir",
        starting_file);
  }
}

}  // namespace

Checkpointer::Checkpointer(const TrainingJob& job, const TrainerOptions& options, Ranks& ranks)
    : options_(options),
      ranks_(ranks),
      folder_(ranks.leads() ? OpenFolder(job.output, options) : nullptr),
      folder_path_(OfLeader(ranks, folder_ ? folder_->path() : "")) {
  if (folder_) CheckStartsElsewhere(job.starting_file, *folder_);
}

bool Checkpointer::Resume(RunState& run) {
  if (folder_ && !options_.resume) folder_->Keep(0, 0);
  newest_ = OfLeader(ranks_, folder_ ? LoadCheckpoint(*folder_, run).value_or("") : "");
  if (!folder_ && !newest_.empty()) LoadCheckpoint(newest_, run);
  return !newest_.empty();
}

void Checkpointer::Write(int64_t step, const RunState& run) {
  if (folder_) {
    WriteCheckpoint(folder_->PathOf(step), run);
    folder_->Keep(options_.keep_checkpoints, step);
  }
  newest_ = OfLeader(ranks_, folder_ ? folder_->PathOf(step) : "");
  StartClock();
  Log("Wrote {}", newest_);
}

bool Checkpointer::TimeIsUp() const {
  const double seconds = options_.checkpoint_seconds;
  return folder_ && seconds > 0 && since_last_.Seconds() >= seconds;
}

}  // namespace hone
