#include "train/checkpoint_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <thread>

#include "base/error.h"
#include "base/log.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "checkpoint-";
// A job that was just killed may hold its lock while the kernel frees its memory.
constexpr int kLockAttempts = 20;
constexpr std::chrono::milliseconds kLockPause(50);
constexpr std::chrono::minutes kAbandonedAfter(30);

std::string NameOf(int64_t step) { return fmt::format("{}{:09}.safetensors", kPrefix, step); }

}  // namespace

CheckpointFolder::CheckpointFolder(std::string path)
    : path_(std::move(path)), lock_path_(path_ + "/.lock") {
  for (int attempt = 1; !TryLock(); ++attempt) {
    if (attempt == kLockAttempts) Fail("another job is using the checkpoint folder {}", path_);
    std::this_thread::sleep_for(kLockPause);
  }
  RemoveAbandonedDrafts();
}

bool CheckpointFolder::TryLock() {
  std::error_code error;
  // A lock file that is already there was left by a job that was killed, or is still running.
  ours_ |= fs::create_directories(path_, error) || access(lock_path_.c_str(), F_OK) == 0;
  if (error) Fail("cannot create the checkpoint folder {}: {}", path_, error.message());
  lock_ = File(open(lock_path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666), lock_path_);
  if (!lock_.is_open()) FailSystem("cannot write to the checkpoint folder {}", path_);
  if (flock(lock_.descriptor(), LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) return false;
    Warn("The file system of {} has no locks; take care that no other job uses it", path_);
  }
  // The last holder removes the file as it leaves, and a lock on a removed file guards nothing.
  struct stat status = {};
  return fstat(lock_.descriptor(), &status) == 0 && status.st_nlink > 0;
}

CheckpointFolder::~CheckpointFolder() {
  unlink(lock_path_.c_str());
  lock_ = File();
  if (ours_) rmdir(path_.c_str());
}

// Where files cannot be written without a name, a job killed in mid-write leaves its draft behind.
void CheckpointFolder::RemoveAbandonedDrafts() const {
  const auto cutoff = fs::file_time_type::clock::now() - kAbandonedAfter;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    std::error_code gone;
    if (entry.path().filename().string().starts_with(".hone-draft-") && entry.file_size(gone) > 0 &&
        entry.last_write_time(gone) < cutoff) {
      fs::remove(entry.path(), gone);
    }
  }
}

std::string CheckpointFolder::PathOf(int64_t step) const { return fs::path(path_) / NameOf(step); }

std::map<int64_t, std::string, std::greater<>> CheckpointFolder::List() const {
  std::map<int64_t, std::string, std::greater<>> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kPrefix)) continue;
    const int64_t step = std::strtoll(name.c_str() + kPrefix.size(), nullptr, 10);
    if (name == NameOf(step)) paths[step] = entry.path();
  }
  return paths;
}

void CheckpointFolder::Keep(int count, int64_t step,
                            FunctionRef<bool(const std::string&)> is_whole) const {
  for (const auto& [own_step, path] : List()) {
    if (own_step <= step && count > 0 && is_whole(path)) {
      --count;
    } else {
      fs::remove(path);
    }
  }
}

void CheckpointFolder::Clear() const {
  for (const auto& [step, path] : List()) fs::remove(path);
}

}  // namespace hone
