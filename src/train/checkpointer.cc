#include "train/checkpointer.h"

#include <filesystem>

#include "base/log.h"
#include "io/input.h"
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
  if (folder_ && !options_.resume) folder_->Clear();
  newest_ = OfLeader(ranks_, folder_ ? LoadCheckpoint(*folder_, run).value_or("") : "");
  if (!folder_ && !newest_.empty()) LoadCheckpoint(newest_, run);
  whole_.insert(newest_);
  return !newest_.empty();
}

void Checkpointer::CheckRoom(const RunState& run) const {
  if (!folder_) return;
  uint64_t bytes = run.parameters.weights.size() * sizeof(float);
  for (const SavedState::Array& array : run.saved.arrays) bytes += array.bytes;
  try {
    RequireFreeSpace(folder_path_, bytes, "a checkpoint");
  } catch (const Error& error) {
    Warn("The run will end at its first checkpoint: {}", error.what());
  }
}

void Checkpointer::Write(int64_t step, const RunState& run) {
  try {
    if (folder_) {
      WriteCheckpoint(folder_->PathOf(step), run);
      whole_.insert(folder_->PathOf(step));
      folder_->Keep(options_.keep_checkpoints, step,
                    [&](const std::string& path) { return IsWhole(path); });
    }
  } catch (const Error&) {
    // The others are waiting, and a finished run outlives this error.
    OfLeader(ranks_, newest_);
    throw;
  }
  newest_ = OfLeader(ranks_, folder_ ? folder_->PathOf(step) : "");
  StartClock();
  Log("Wrote {}", newest_);
}

bool Checkpointer::IsWhole(const std::string& path) {
  if (whole_.contains(path)) return true;
  try {
    Input input(path);
    for (SafetensorsReader reader(input); !reader.AtEnd();) reader.Next();
  } catch (const Error& error) {
    Warn("Removing a damaged checkpoint: {}", error.what());
    return false;
  }
  whole_.insert(path);
  return true;
}

bool Checkpointer::TimeIsUp() const {
  const double seconds = options_.checkpoint_seconds;
  return folder_ && seconds > 0 && since_last_.Seconds() >= seconds;
}

}  // namespace hone
