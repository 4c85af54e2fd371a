#pragma once

// Interrupts a real trainer, as a cluster would.

#include <cstdint>
#include <future>
#include <string>

#include "support/testing.h"

namespace hone::testing {

// A command that runs while the test goes on. It must be one program, which receives the signals.
class Job {
 public:
  Job(const TempDir& folder, const std::string& command);
  ~Job();

  // False if the job ended first.
  bool WaitUntil(FunctionRef<bool()> condition) const;
  void Signal(int signal) const;
  // Whether it has a file in `folder` open for writing, other than the lock.
  bool IsWritingTo(const std::string& folder) const;
  Outcome Finish() { return outcome_.get(); }

 private:
  bool HasEnded() const;

  TempDir scratch_;
  std::future<Outcome> outcome_;
  int pid_ = 0;
};

// The name of the newest checkpoint in a folder, or "".
std::string NewestCheckpoint(const std::string& folder);

struct Kills {
  int total = 0;
  int inside_checkpoint = 0;
  // The call that ran to its end.
  Outcome last;
};

// Starts `command` up to `kills` times and ends it with SIGKILL: in turn at a random time after its
// start, at a random time after its next checkpoint, and while it writes one. Then lets it finish.
// The command must write many checkpoints to `checkpoint_dir`, which is relative to `folder`.
Kills KillAndResume(const TempDir& folder, const std::string& command,
                    const std::string& checkpoint_dir, int kills, uint64_t seed);

}  // namespace hone::testing
