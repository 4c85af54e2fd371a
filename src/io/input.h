#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/file.h"

namespace hone {

class Decompressor;
class FileStamp;
class Process;

// Reads front to back from a file, a `.gz` or `.zst` file, `-` (standard input) or `command |`.
// Reaching the end checks that the command succeeded and that a compressed stream was whole.
class Input {
 public:
  explicit Input(const std::string& name);
  // Reads `bytes`. The name is only for messages.
  Input(std::string name, std::string bytes);
  ~Input();

  // Before the first read: unpacks gzip, zlib or zstd data, whatever its name.
  void Decompress();

  // Returns less than `size` only at the end.
  size_t Read(void* data, size_t size);
  // `what` names the thing being read, for the error.
  void ReadExactly(void* data, size_t size, std::string_view what);
  // Allocates only as data arrives, so a wrong `most` from a damaged file is harmless.
  std::string ReadUpTo(uint64_t most);
  std::string ReadAll() { return ReadUpTo(UINT64_MAX); }
  // Without the line ending (LF or CRLF) or a byte-order mark. False at the end.
  bool ReadLine(std::string& line);
  // Whether ReadLine is sure to return without waiting for whoever writes to a pipe.
  bool LineReady();
  bool AtEnd() { return Peek().empty(); }
  // Some of the bytes that come next, without taking them; enough to tell a format by.
  std::string_view Peek() { return Peek(1); }
  // At least `fewest` of them, up to 64 KiB, unless the input ends first.
  std::string_view Peek(size_t fewest) {
    if (unread_.size() < fewest) [[unlikely]]
      Gather(fewest);
    return unread_;
  }
  // Takes bytes that Peek has shown.
  void Skip(size_t count) {
    unread_.remove_prefix(count);
    offset_ += count;
  }
  // In a plain file only.
  void Seek(uint64_t offset);

  const std::string& name() const { return name_; }
  // Bytes handed out so far, after decompression.
  uint64_t offset() const { return offset_; }
  // The length of a plain file.
  std::optional<uint64_t> size() const { return size_; }

 private:
  size_t ReadSource(void* data, size_t size);
  // Adds to the unread bytes, which must leave room in the buffer.
  void ReadMore();
  void Gather(size_t fewest);

  std::string name_;
  std::optional<uint64_t> size_;
  File file_;
  // Of a plain file, as it was opened.
  std::unique_ptr<FileStamp> stamp_;
  std::unique_ptr<Process> process_;
  std::unique_ptr<Decompressor> decompressor_;
  std::string buffer_;
  std::string_view unread_;
  uint64_t offset_ = 0;
  bool ended_ = false;
};

// Whether `name` is neither `-`, a command nor a compressed file.
bool IsPlainFileName(std::string_view name);

// For data that is read out of order or more than once. Anything but a plain file is first copied
// to a nameless file in `spool_folder`.
File OpenSeekable(const std::string& name, const std::string& spool_folder = {});

}  // namespace hone
