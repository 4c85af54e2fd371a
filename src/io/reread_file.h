#pragma once

// Files that are read more than once, and so must stay as they are.

#include <cstdint>
#include <string>

#include "base/function_ref.h"
#include "io/file.h"

namespace hone {

// The size of a file and the time of its last change. Pipes, commands and `-` always pass.
class FileStamp {
 public:
  explicit FileStamp(std::string name);
  explicit FileStamp(const File& file);

  // Of the file that has the name now.
  void RequireUnchanged() const;
  void RequireUnchanged(const File& file) const;

 private:
  void RequireSame(const FileStamp& now) const;

  std::string name_;
  // Negative unless it is a file.
  int64_t size_ = -1;
  int64_t nanoseconds_ = 0;
};

// The same as OpenSeekable, for any number of files: those that would take more than half of the
// process's descriptors are opened for each use.
class RereadFile {
 public:
  explicit RereadFile(const std::string& name);

  // Fails if the file has changed, whatever `read` made of it. Any number of threads may call this.
  void Use(FunctionRef<void(const File&)> read) const;
  void ReadAt(uint64_t offset, void* data, size_t size) const;

  const std::string& name() const { return file_.name(); }
  uint64_t size() const { return size_; }

 private:
  File file_;
  FileStamp stamp_;
  uint64_t size_;
};

}  // namespace hone
