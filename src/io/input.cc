#include "io/input.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <utility>

#include "base/error.h"
#include "base/huge_pages.h"
#include "base/text.h"
#include "io/decompressor.h"
#include "io/process.h"
#include "io/reread_file.h"

namespace hone {
namespace {

constexpr size_t kBufferBytes = 1 << 16;
constexpr size_t kPieceBytes = 1 << 20;
constexpr size_t kLongestLine = 1 << 26;

bool NamesCompressedFile(std::string_view name) {
  return name.ends_with(".gz") || name.ends_with(".zst");
}

}  // namespace

Input::Input(const std::string& name) : name_(name) {
  const std::string_view trimmed = Trim(name);
  if (name.empty()) FailUsage("an input's name is empty");
  if (name == "-") {
    static std::atomic<bool> taken = false;
    if (taken.exchange(true)) FailUsage("standard input is named twice, but can be read only once");
    name_ = "standard input";
    file_ = File(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), name_);
  } else if (trimmed.starts_with('|')) {
    FailUsage("'{}' is an output pipe; an input pipe is written 'command |'", name);
  } else if (trimmed.ends_with('|')) {
    process_ = std::make_unique<Process>(std::string(Trim(trimmed.substr(0, trimmed.size() - 1))),
                                         Process::Pipes{.from_stdout = true});
    file_ = std::move(process_->from_stdout());
  } else {
    file_ = File::OpenForReading(name);
    if (NamesCompressedFile(name)) {
      Decompress();
    } else {
      size_ = file_.Size();
      if (size_) stamp_ = std::make_unique<FileStamp>(file_);
    }
  }
}

Input::Input(std::string name, std::string bytes)
    : name_(std::move(name)),
      size_(bytes.size()),
      buffer_(std::move(bytes)),
      unread_(buffer_),
      ended_(true) {}

Input::~Input() = default;

void Input::Decompress() {
  if (decompressor_) return;
  decompressor_ = Decompressor::Open(Peek(Decompressor::kMagicBytes), file_, name_);
  if (!decompressor_) return;
  unread_ = {};
  size_.reset();
  ended_ = false;
}

size_t Input::ReadSource(void* data, size_t size) {
  if (ended_) return 0;
  const size_t count =
      decompressor_ ? decompressor_->ReadSome(data, size) : file_.ReadSome(data, size);
  if (count > 0) return count;
  ended_ = true;
  if (stamp_) stamp_->RequireUnchanged(file_);
  if (process_) {
    // A stage cut short by a later `head` has not failed.
    const int status = process_->Wait();
    if (status != 0 && status != 128 + SIGPIPE) {
      Fail("the command '{}' failed with status {}", name_, status);
    }
  }
  return 0;
}

void Input::ReadMore() {
  buffer_.resize(kBufferBytes);
  const size_t kept = unread_.size();
  if (kept > 0) std::memmove(buffer_.data(), unread_.data(), kept);
  unread_ = {buffer_.data(), kept};  // In case the source throws.
  unread_ = {buffer_.data(), kept + ReadSource(&buffer_[kept], kBufferBytes - kept)};
}

void Input::Gather(size_t fewest) {
  while (!ended_ && unread_.size() < std::min(fewest, kBufferBytes)) ReadMore();
}

void Input::Seek(uint64_t offset) {
  if (!size_) Fail("{}: expected a plain file, in which to go to offset {}", name_, offset);
  if (offset > *size_) Fail("{}: expected an offset up to {}, found {}", name_, *size_, offset);
  if (offset >= offset_ && offset - offset_ <= unread_.size()) return Skip(offset - offset_);
  if (lseek(file_.descriptor(), offset, SEEK_SET) < 0) FailSystem("cannot read {}", name_);
  unread_ = {};
  offset_ = offset;
  ended_ = false;
}

size_t Input::Read(void* data, size_t size) {
  char* const bytes = static_cast<char*>(data);
  size_t done = 0;
  while (done < size) {
    size_t count = 0;
    if (unread_.empty() && size - done >= kBufferBytes) {
      count = ReadSource(bytes + done, size - done);
    } else if (!AtEnd()) {
      count = unread_.copy(bytes + done, size - done);
      unread_.remove_prefix(count);
    }
    if (count == 0) break;
    done += count;
  }
  offset_ += done;
  return done;
}

void Input::ReadExactly(void* data, size_t size, std::string_view what) {
  const size_t count = Read(data, size);
  if (count < size) {
    Fail("{}, offset {}: expected {} bytes of {}, found the end of the file after {}", name_,
         offset_ - count, size, what, count);
  }
}

std::string Input::ReadUpTo(uint64_t most) {
  std::string bytes;
  if (size_ && *size_ > offset_) ReserveHugePages(bytes, std::min(most, *size_ - offset_));
  while (bytes.size() < most && !AtEnd()) {
    const size_t done = bytes.size();
    const size_t room = bytes.capacity() > done ? bytes.capacity() - done : kPieceBytes;
    bytes.resize(done + std::min({most - done, room, kPieceBytes}));
    bytes.resize(done + Read(bytes.data() + done, bytes.size() - done));
  }
  return bytes;
}

bool Input::ReadLine(std::string& line) {
  line.clear();
  const uint64_t start = offset_;
  while (!line.ends_with('\n') && !AtEnd()) {
    const size_t count = std::min(unread_.find('\n'), unread_.size() - 1) + 1;
    line += unread_.substr(0, count);
    Skip(count);
    if (line.size() > kLongestLine) {
      Fail("{}, offset {}: expected text, found a line of over {} bytes", name_, start,
           kLongestLine);
    }
  }
  if (line.ends_with('\n')) line.pop_back();
  if (line.ends_with('\r')) line.pop_back();
  line.erase(0, line.size() - WithoutByteOrderMark(line).size());
  return offset_ > start;
}

bool Input::LineReady() {
  while (!ended_ && unread_.find('\n') == std::string_view::npos) {
    if (unread_.size() == kBufferBytes || !file_.WaitReadable(0)) return false;
    ReadMore();
  }
  return true;
}

bool IsPlainFileName(std::string_view name) {
  const std::string_view trimmed = Trim(name);
  return name != "-" && !trimmed.starts_with('|') && !trimmed.ends_with('|') &&
         !NamesCompressedFile(name);
}

File OpenSeekable(const std::string& name, const std::string& spool_folder) {
  if (IsPlainFileName(name) && std::filesystem::is_regular_file(name)) {
    return File::OpenForReading(name);
  }
  Input input(name);
  File spool = File::Temporary(spool_folder.empty() ? TemporaryFolder() : spool_folder);
  std::string piece(kPieceBytes, '\0');
  while (const size_t count = input.Read(piece.data(), piece.size())) {
    spool.Write(piece.data(), count);
  }
  spool.set_name(input.name());
  return spool;
}

}  // namespace hone
