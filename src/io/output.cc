#include "io/output.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <random>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/parse_number.h"
#include "base/text.h"
#include "io/gzip_writer.h"
#include "io/process.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kFileMode = 0666;
// The ratio that deflate cannot exceed.
constexpr uint64_t kBestCompression = 1032;

[[noreturn]] void FailExists(const std::string& name) {
  Fail("{} exists; give another name, or --overwrite to replace it", name);
}

// The shell may have opened a file there, perhaps to append to it, so it must not be replaced.
std::optional<int> DescriptorNamed(std::string_view name) {
  if (name == "-" || name == "/dev/stdout") return STDOUT_FILENO;
  if (name == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view folder : {"/dev/fd/", "/proc/self/fd/"}) {
    if (name.starts_with(folder)) return ParseNumber<int>(name.substr(folder.size()));
  }
  return std::nullopt;
}

// Also where the last one points to a file that does not exist yet.
fs::path FollowLinks(fs::path path) {
  while (fs::is_symlink(path)) path = path.parent_path() / fs::read_symlink(path);
  return fs::weakly_canonical(path);
}

std::string NewDraftPath(const std::string& path) {
  return fmt::format("{}/.hone-draft-{:08x}", FolderOf(path), std::random_device()());
}

// The drafts that have names, for the signal handler.
std::array<std::atomic<const char*>, 16> named_drafts;

void RemoveDraftsAndDie(int signal) {
  for (const auto& draft : named_drafts) {
    if (const char* path = draft.load()) unlink(path);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void ReplaceNamedDraft(const char* from, const char* to) {
  for (auto& draft : named_drafts) {
    if (const char* expected = from; draft.compare_exchange_strong(expected, to)) return;
  }
}

// Signals that the tool catches end in ~Output anyway.
void RemoveOnFatalSignal(const char* path) {
  ReplaceNamedDraft(nullptr, path);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGUSR1}) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_DFL) std::signal(signal, RemoveDraftsAndDie);
  }
}

}  // namespace

Output::Output(const std::string& name, IfExists if_exists)
    : name_(name),
      if_exists_(if_exists),
      buffer_(std::make_unique_for_overwrite<char[]>(kBufferBytes)) {
  const std::string_view trimmed = Trim(name);
  if (name.empty()) FailUsage("the output's name is empty");
  if (const std::optional<int> descriptor = DescriptorNamed(name)) {
    if (name == "-") name_ = "standard output";
    file_ = File(fcntl(*descriptor, F_DUPFD_CLOEXEC, 0), name_);
    if (!file_.is_open()) FailSystem("cannot write {}", name_);
    return;
  }
  if (trimmed.starts_with('|')) {
    process_ = std::make_unique<Process>(std::string(Trim(trimmed.substr(1))),
                                         Process::Pipes{.to_stdin = true});
    file_ = std::move(process_->to_stdin());
    return;
  }
  if (trimmed.ends_with('|')) {
    FailUsage("'{}' is an input pipe; an output pipe is written '| command'", name);
  }
  if (name.ends_with(".zst")) {
    FailUsage("{}: zstd is only read; write to a .gz file, or to '| zstd -o FILE'", name);
  }
  std::error_code error;
  const fs::file_status status = fs::status(name, error);
  if (!fs::status_known(status)) Fail("cannot create {}: {}", name, error.message());
  if (fs::is_directory(status) || name.ends_with('/')) {
    Fail("{}: expected the name of a file to write, found a folder", name);
  }
  if (fs::is_other(status)) {
    file_ = File(open(name.c_str(), O_WRONLY | O_CLOEXEC), name_);
  } else {
    if (if_exists == IfExists::kFail && fs::exists(status)) FailExists(name);
    path_ = FollowLinks(name);
    OpenDraft();
    // What was private stays private.
    if (file_.is_open() && fs::exists(status)) {
      fchmod(file_.descriptor(), static_cast<mode_t>(status.permissions() & fs::perms::all));
    }
  }
  if (!file_.is_open()) FailSystem("cannot create {}", name);
  if (name.ends_with(".gz")) gzip_ = std::make_unique<GzipWriter>(file_);
}

Output::Output(std::string* bytes)
    : name_("memory"),
      if_exists_(IfExists::kReplace),
      memory_(bytes),
      buffer_(std::make_unique_for_overwrite<char[]>(kBufferBytes)) {}

Output::~Output() {
  if (!draft_path_.empty()) unlink(draft_path_.c_str());
  ReplaceNamedDraft(draft_path_.c_str(), nullptr);
}

// A draft without a name leaves nothing behind even after SIGKILL. Network disks lack them.
void Output::OpenDraft() {
  int descriptor = open(FolderOf(path_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kFileMode);
  if (descriptor < 0) {
    const std::string draft = NewDraftPath(path_);
    descriptor = open(draft.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kFileMode);
    if (descriptor >= 0) {
      draft_path_ = draft;
      RemoveOnFatalSignal(draft_path_.c_str());
    }
  }
  file_ = File(descriptor, name_);
}

void Output::RequireRoom(uint64_t bytes) const {
  if (!path_.empty()) {
    RequireFreeSpace(folder(), compressed() ? bytes / kBestCompression + 1 : bytes, name_);
    if (compressed() && bytes > FreeBytesIn(folder())) {
      Warn("{} will fit on its disk only if it compresses well enough", name_);
    }
    return;
  }
  pollfd pipe = {file_.descriptor(), POLLOUT, 0};
  if (poll(&pipe, 1, 0) > 0 && (pipe.revents & POLLERR) != 0) {
    Fail("cannot write {}: {}", name_, std::strerror(EPIPE));
  }
}

void Output::Reserve(uint64_t bytes) {
  RequireRoom(bytes);
  // Only a hint, so it may fail.
  reserved_ = !path_.empty() && !compressed() &&
              fallocate(file_.descriptor(), FALLOC_FL_KEEP_SIZE, 0, bytes) == 0;
}

void Output::WriteThrough(const void* data, size_t size) {
  if (memory_ != nullptr) {
    memory_->append(static_cast<const char*>(data), size);
  } else if (gzip_) {
    gzip_->Write({static_cast<const char*>(data), size});
  } else {
    file_.Write(data, size);
  }
}

void Output::Flush() { WriteThrough(buffer_.get(), std::exchange(buffered_, 0)); }

std::span<char> Output::TakeRoom(uint64_t most) {
  if (buffered_ == kBufferBytes) Flush();
  const std::span<char> room(&buffer_[buffered_], std::min(most, kBufferBytes - buffered_));
  buffered_ += room.size();
  offset_ += room.size();
  return room;
}

void Output::WriteInPieces(const void* data, size_t size) {
  for (size_t done = 0; done < size;) {
    const std::span<char> room = TakeRoom(size - done);
    std::memcpy(room.data(), static_cast<const char*>(data) + done, room.size());
    done += room.size();
  }
}

void Output::CopyFrom(const File& source, uint64_t offset, uint64_t size) {
  for (uint64_t done = 0; done < size;) {
    const std::span<char> room = TakeRoom(size - done);
    source.ReadAt(offset + done, room.data(), room.size());
    done += room.size();
  }
}

void Output::Commit() { Finish(!path_.empty() && fs::exists(path_)); }

void Output::CommitDurably() { Finish(true); }

void Output::Finish(bool durable) {
  Flush();
  if (gzip_) std::exchange(gzip_, nullptr)->Finish();
  if (!path_.empty()) return Publish(durable);
  file_.Close();
  if (const int status = process_ ? process_->Wait() : 0; status != 0) {
    Fail("the command '{}' failed with status {}", name_, status);
  }
}

void Output::Publish(bool durable) {
  if (reserved_ && ftruncate(file_.descriptor(), *file_.Size()) != 0) {
    FailSystem("cannot release the space beyond the end of {}", name_);
  }
  if (durable) file_.Sync();
  if (draft_path_.empty()) {
    const std::string draft = NewDraftPath(path_);
    const std::string self = fmt::format("/proc/self/fd/{}", file_.descriptor());
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, draft.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      FailSystem("cannot create {}", name_);
    }
    draft_path_ = draft;
  }
  file_.Close();
  if (if_exists_ == IfExists::kFail && fs::exists(path_)) FailExists(name_);
  if (rename(draft_path_.c_str(), path_.c_str()) != 0) FailSystem("cannot create {}", name_);
  draft_path_.clear();
  if (durable) {
    const File folder(open(FolderOf(path_).c_str(), O_RDONLY | O_CLOEXEC), FolderOf(path_));
    if (folder.is_open()) folder.Sync();
  }
}

void CheckNotAnInput(const std::string& output, std::span<const std::string> inputs) {
  const std::string written = output == "-" ? "/dev/stdout" : output;
  for (const std::string& input : inputs) {
    std::error_code absent;
    if (fs::equivalent(input == "-" ? "/dev/stdin" : input, written, absent)) {
      Fail("the output {} is also an input ({})", output, input);
    }
  }
}

Output OpenDataOutput(const std::string& name, std::span<const std::string> inputs,
                      bool overwrite) {
  CheckNotAnInput(name, inputs);
  return {name, overwrite ? IfExists::kReplace : IfExists::kFail};
}

bool WouldReplaceData(const std::string& name) {
  std::error_code absent;
  return !DescriptorNamed(name) && fs::is_regular_file(name, absent) && fs::file_size(name) > 0;
}

}  // namespace hone
