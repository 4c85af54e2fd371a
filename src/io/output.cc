#include "io/output.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "base/error.h"
#include "base/text.h"
#include "io/process.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBufferBytes = 1 << 18;
constexpr mode_t kFileMode = 0666;

[[noreturn]] void FailExists(const std::string& name) {
  Fail("{} exists; give another name, or --overwrite to replace it", name);
}

std::string NewDraftPath(const std::string& path) {
  return fmt::format("{}/.hone-draft-{:08x}", FolderOf(path), std::random_device()());
}

}  // namespace

Output::Output(const std::string& name, IfExists if_exists)
    : name_(name), if_exists_(if_exists), gzip_(nullptr, gzclose) {
  const std::string_view trimmed = Trim(name);
  if (name.empty()) FailUsage("the output's name is empty");
  if (name == "-") {
    name_ = "standard output";
    file_ = File(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), name_);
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
  const fs::file_status status = fs::status(name);
  if (fs::is_directory(status) || name.ends_with('/')) {
    Fail("{}: expected the name of a file to write, found a folder", name);
  }
  if (fs::is_other(status)) {
    file_ = File(open(name.c_str(), O_WRONLY | O_CLOEXEC), name_);
  } else {
    if (if_exists == IfExists::kFail && fs::exists(status)) FailExists(name);
    path_ = fs::weakly_canonical(name);
    OpenDraft();
  }
  if (!file_.is_open()) FailSystem("cannot create {}", name);
  if (name.ends_with(".gz")) {
    gzip_.reset(gzdopen(fcntl(file_.descriptor(), F_DUPFD_CLOEXEC, 0), "wb"));
    if (!gzip_) FailSystem("cannot create {}", name);
  }
}

Output::~Output() {
  if (!draft_path_.empty()) unlink(draft_path_.c_str());
}

// A draft without a name leaves nothing behind even after SIGKILL. Network disks lack them.
void Output::OpenDraft() {
  int descriptor = open(FolderOf(path_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kFileMode);
  if (descriptor < 0) {
    const std::string draft = NewDraftPath(path_);
    descriptor = open(draft.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kFileMode);
    if (descriptor >= 0) draft_path_ = draft;
  }
  file_ = File(descriptor, name_);
}

void Output::RequireRoom(uint64_t bytes) const {
  if (!path_.empty()) RequireFreeSpace(folder(), bytes, name_);
}

void Output::WriteThrough(const void* data, size_t size) {
  if (!gzip_) return file_.Write(data, size);
  if (gzfwrite(data, 1, size, gzip_.get()) != size) {
    FailSystem("cannot write {} at offset {}", name_, offset_);
  }
}

void Output::Flush() {
  WriteThrough(buffer_.data(), buffer_.size());
  buffer_.clear();
}

void Output::Write(const void* data, size_t size) {
  if (buffer_.size() + size > kBufferBytes) Flush();
  if (size >= kBufferBytes) {
    WriteThrough(data, size);
  } else {
    buffer_.append(static_cast<const char*>(data), size);
  }
  offset_ += size;
}

void Output::CopyFrom(const File& source, uint64_t offset, uint64_t size) {
  const uint64_t end = offset + size;
  auto position = static_cast<off_t>(offset);
  if (!gzip_ && size >= kBufferBytes) {
    Flush();
    while (position < static_cast<off_t>(end) &&
           copy_file_range(source.descriptor(), &position, file_.descriptor(), nullptr,
                           end - position, 0) > 0) {
    }
    offset_ += position - offset;
  }
  // What the kernel would not copy, which is also how its errors get reported.
  std::string piece;
  for (uint64_t next = position; next < end; next += piece.size()) {
    piece.resize(std::min<uint64_t>(end - next, kBufferBytes));
    source.ReadAt(next, piece.data(), piece.size());
    Write(piece);
  }
}

void Output::Commit() { Finish(!path_.empty() && fs::exists(path_)); }

void Output::CommitDurably() { Finish(true); }

void Output::Finish(bool durable) {
  Flush();
  if (gzip_ && gzclose(gzip_.release()) != Z_OK) FailSystem("cannot write {}", name_);
  if (!path_.empty()) return Publish(durable);
  file_.Close();
  if (const int status = process_ ? process_->Wait() : 0; status != 0) {
    Fail("the command '{}' failed with status {}", name_, status);
  }
}

void Output::Publish(bool durable) {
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
  return name != "-" && fs::is_regular_file(name, absent) && fs::file_size(name) > 0;
}

}  // namespace hone
