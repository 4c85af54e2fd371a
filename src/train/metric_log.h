#pragma once

#include <optional>
#include <string>
#include <vector>

#include "train/events.h"

namespace hone {

// One run of a --log-dir: event files in LOG-DIR/RUN, and the same scalars as lines of
// LOG-DIR/scalars.jsonl. Several processes may add to a run.
class MetricLog {
 public:
  static constexpr const char* kTraining = "training";
  static constexpr const char* kValidation = "validation";

  MetricLog(const std::string& log_dir, std::string run);

  // Outside results may have cost hours of play, and the trainer cannot make them again.
  enum class Source { kTrainer, kOutside };

  // Withdraws what the trainer logged for `step` and after, since it is about to make those steps
  // again. Returns how many lines that took from the JSON file.
  int64_t RestartAt(int64_t step);
  void Write(int64_t step, const std::vector<Scalar>& scalars, Source source = Source::kTrainer);
  void Write(int64_t step, const std::string& tag, const Histogram& histogram);

 private:
  void AppendEvents(const std::string& records);

  std::string run_;
  std::string folder_;
  std::string lines_path_;
  std::string events_path_;
};

// The highest step in a log's JSON lines.
std::optional<int64_t> LastLoggedStep(const std::string& log_dir);

}  // namespace hone
