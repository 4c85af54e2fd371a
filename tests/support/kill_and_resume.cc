#include "support/kill_and_resume.h"

#include <csignal>
#include <filesystem>
#include <thread>

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"

namespace hone::testing {
namespace {

namespace fs = std::filesystem;
using std::chrono::microseconds;

constexpr int kLongestStartMicroseconds = 100'000;
constexpr int kLongestPauseMicroseconds = 10'000;

// Empty if the folder is missing or goes away.
std::vector<fs::path> Entries(const std::string& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator at(folder, error); !error && at != fs::directory_iterator();
       at.increment(error)) {
    paths.push_back(at->path());
  }
  return paths;
}

}  // namespace

Job::Job(const TempDir& folder, const std::string& command) {
  const std::string link = scratch_ / "pid";
  outcome_ = std::async(std::launch::async, [&folder, command, link] {
    return Shell(folder, fmt::format("{} & ln -s $! {}; wait $!", command, ShellQuote(link)));
  });
  WaitUntil([&] { return fs::is_symlink(link); });
  pid_ = std::stoi(fs::read_symlink(link));
}

Job::~Job() { Signal(SIGKILL); }

bool Job::HasEnded() const {
  return !outcome_.valid() || outcome_.wait_for(microseconds(0)) == std::future_status::ready;
}

bool Job::WaitUntil(FunctionRef<bool()> condition) const {
  while (!condition()) {
    if (HasEnded()) return false;
    std::this_thread::sleep_for(microseconds(100));
  }
  return true;
}

void Job::Signal(int signal) const {
  if (!HasEnded()) kill(pid_, signal);
}

bool Job::IsWritingTo(const std::string& folder) const {
  const fs::path target_folder = fs::weakly_canonical(folder);
  for (const fs::path& descriptor : Entries(fmt::format("/proc/{}/fd", pid_))) {
    std::error_code closed;
    const fs::path target = fs::read_symlink(descriptor, closed);
    const fs::perms mode = fs::symlink_status(descriptor, closed).permissions();
    if (!closed && target.parent_path() == target_folder && target.filename() != ".lock" &&
        (mode & fs::perms::owner_write) != fs::perms::none) {
      return true;
    }
  }
  return false;
}

std::string NewestCheckpoint(const std::string& folder) {
  std::string newest;
  for (const fs::path& path : Entries(folder)) {
    if (path.extension() == ".safetensors") newest = std::max(newest, path.filename().string());
  }
  return newest;
}

Kills KillAndResume(const TempDir& folder, const std::string& command,
                    const std::string& checkpoint_dir, int kills, uint64_t seed) {
  const std::string checkpoints = folder / checkpoint_dir;
  Random random(seed, "kills");
  Kills done;
  for (int round = 0; round < kills; ++round) {
    const std::string before = NewestCheckpoint(checkpoints);
    Job job(folder, command);
    if (round % 3 == 0) {
      std::this_thread::sleep_for(microseconds(random.Below(kLongestStartMicroseconds)));
    } else {
      job.WaitUntil([&] { return NewestCheckpoint(checkpoints) != before; });
      std::this_thread::sleep_for(microseconds(random.Below(kLongestPauseMicroseconds)));
    }
    // The job is frozen for a second look, so that it cannot finish the file before it is killed.
    const auto frozen_in_write = [&] {
      if (!job.IsWritingTo(checkpoints)) return false;
      job.Signal(SIGSTOP);
      if (job.IsWritingTo(checkpoints)) return true;
      job.Signal(SIGCONT);
      return false;
    };
    if (round % 3 == 2 && job.WaitUntil(frozen_in_write)) ++done.inside_checkpoint;
    job.Signal(SIGKILL);
    const Outcome outcome = job.Finish();
    if (outcome.status == 0) break;
    if (outcome.status != 128 + SIGKILL) Fail("status {}:\n{}", outcome.status, outcome.err);
    ++done.total;
  }
  done.last = ShellOk(folder, command);
  return done;
}

}  // namespace hone::testing
