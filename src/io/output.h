#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "io/file.h"

namespace hone {

class GzipWriter;
class Process;

enum class IfExists { kFail, kReplace };

// Writes to a file, a `.gz` file, `-` (standard output) or `| command`. A file appears under its
// name in Commit, complete, or not at all. Open it before long work, to find a bad path early.
class Output {
 public:
  Output(const std::string& name, IfExists if_exists);
  // Appends to a string, which is complete after Commit.
  explicit Output(std::string* bytes);
  ~Output();

  void Write(const void* data, size_t size) {
    if (size == 0 || size > kBufferBytes - buffered_) return WriteInPieces(data, size);
    std::memcpy(&buffer_[buffered_], data, size);
    buffered_ += size;
    offset_ += size;
  }
  void Write(std::string_view bytes) { Write(bytes.data(), bytes.size()); }
  // Appends a range of another file.
  void CopyFrom(const File& source, uint64_t offset, uint64_t size);
  // Passes on what has been written, for a reader that waits at the other end of a pipe. A `.gz`
  // file still goes by whole pieces.
  void Flush();

  // A file that replaces another reaches the disk before the old one goes.
  void Commit();
  // Also survives a power cut once this returns.
  void CommitDurably();

  const std::string& name() const { return name_; }
  uint64_t offset() const { return offset_; }
  // If so, writing is slow and uses those of the pool's threads that are idle.
  bool compressed() const { return gzip_ != nullptr; }
  // Where the file will appear; empty for a pipe or a device.
  std::string folder() const { return path_.empty() ? "" : FolderOf(path_); }
  // Where temporary files go that are about as large as the output.
  std::string ScratchFolder() const { return path_.empty() ? TemporaryFolder() : folder(); }
  // Fails if the output is a file and its disk cannot take `bytes` more.
  void RequireRoom(uint64_t bytes) const;
  // The same before the first write, and sets the space aside, which also makes writing faster.
  // `bytes` may be an estimate.
  void Reserve(uint64_t bytes);

 private:
  // Writes are whole buffers. Aligned like this, and from the cache, they fill the kernel's pages
  // twice as fast as copy_file_range does with the odd sizes of binpack chunks.
  static constexpr size_t kBufferBytes = 1 << 18;

  void OpenDraft();
  void WriteInPieces(const void* data, size_t size);
  void WriteThrough(const void* data, size_t size);
  // The next part of the buffer, which the caller must fill.
  std::span<char> TakeRoom(uint64_t most);
  void Finish(bool durable);
  void Publish(bool durable);

  std::string name_;
  IfExists if_exists_;
  std::string path_;
  std::string draft_path_;
  File file_;
  std::string* memory_ = nullptr;
  std::unique_ptr<Process> process_;
  std::unique_ptr<GzipWriter> gzip_;
  std::unique_ptr<char[]> buffer_;
  size_t buffered_ = 0;
  uint64_t offset_ = 0;
  bool reserved_ = false;
};

// Fails if `output` is one of `inputs`, under any name.
void CheckNotAnInput(const std::string& output, std::span<const std::string> inputs);

// The output of a data tool: never one of its inputs, and an existing file only with `overwrite`.
Output OpenDataOutput(const std::string& name, std::span<const std::string> inputs, bool overwrite);

// Whether writing to `name` would replace a file that holds something.
bool WouldReplaceData(const std::string& name);

}  // namespace hone
