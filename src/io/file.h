#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace hone {

// An open file descriptor, with the name that errors give for it.
class File {
 public:
  File() = default;
  File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  File(File&& other) noexcept { *this = std::move(other); }
  File& operator=(File&& other) noexcept;
  ~File();

  static File OpenForReading(const std::string& path);
  // Scratch space in `folder` that has no name, so that nothing is left however the process ends.
  static File Temporary(const std::string& folder);

  // Returns 0 only at the end.
  size_t ReadSome(void* data, size_t size) const;
  // Whether ReadSome would return at once. Waits up to `seconds` for that, less after a signal.
  bool WaitReadable(double seconds) const;
  // Reads all of it or fails. Any number of threads may call this.
  void ReadAt(uint64_t offset, void* data, size_t size) const;
  void Write(const void* data, size_t size) const;
  void WriteAt(uint64_t offset, const void* data, size_t size) const;
  void Sync() const;
  // Unlike the destructor, reports a failure, which is how network disks say that they are full.
  void Close();

  // Empty for a pipe or a device.
  std::optional<uint64_t> Size() const;
  bool is_open() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }

 private:
  int descriptor_ = -1;
  std::string name_;
};

// The folder that holds `path`.
std::string FolderOf(const std::string& path);
// $TMPDIR, or /tmp.
std::string TemporaryFolder();
uint64_t FreeBytesIn(const std::string& folder);
// Fails unless `folder` has room for `bytes` of `what`, such as "the output".
void RequireFreeSpace(const std::string& folder, uint64_t bytes, const std::string& what);

}  // namespace hone
