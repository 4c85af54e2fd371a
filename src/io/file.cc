#include "io/file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "base/error.h"
#include "base/values.h"

namespace hone {

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(name_, other.name_);
  return *this;
}

File::~File() {
  if (is_open()) close(descriptor_);
}

File File::OpenForReading(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) FailSystem("cannot open {}", path);
  File file(descriptor, path);
  if (std::filesystem::is_directory(path)) Fail("{}: expected a file, found a folder", path);
  return file;
}

File File::Temporary(const std::string& folder) {
  std::string path = folder + "/.hone-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) FailSystem("cannot create a temporary file in {}", folder);
  unlink(path.c_str());
  return {descriptor, "a temporary file in " + folder};
}

size_t File::ReadSome(void* data, size_t size) const {
  const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor_, data, size));
  if (count < 0) FailSystem("cannot read {}", name_);
  return count;
}

bool File::WaitReadable(double seconds) const {
  pollfd request = {descriptor_, POLLIN, 0};
  const int ready = poll(&request, 1, static_cast<int>(std::ceil(1000 * std::max(seconds, 0.0))));
  if (ready < 0 && errno != EINTR) FailSystem("cannot read {}", name_);
  return ready > 0;
}

void File::ReadAt(uint64_t offset, void* data, size_t size) const {
  for (size_t done = 0; done < size;) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pread(descriptor_, static_cast<char*>(data) + done, size - done, offset + done));
    if (count < 0) FailSystem("cannot read {} at offset {}", name_, offset + done);
    if (count == 0) {
      Fail("{}, offset {}: expected {} bytes, found the end of the file after {}", name_, offset,
           size, done);
    }
    done += count;
  }
}

void File::Write(const void* data, size_t size) const {
  for (size_t done = 0; done < size;) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(write(descriptor_, static_cast<const char*>(data) + done, size - done));
    if (count < 0) {
      const int cause = errno;
      const off_t offset = lseek(descriptor_, 0, SEEK_CUR);
      errno = cause;
      FailSystem("cannot write {}{}", name_,
                 offset < 0 ? "" : fmt::format(" at offset {}", offset));
    }
    done += count;
  }
}

void File::WriteAt(uint64_t offset, const void* data, size_t size) const {
  for (size_t done = 0; done < size;) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pwrite(descriptor_, static_cast<const char*>(data) + done, size - done, offset + done));
    if (count < 0) FailSystem("cannot write {} at offset {}", name_, offset + done);
    done += count;
  }
}

void File::Sync() const {
  if (fsync(descriptor_) != 0 && errno != EINVAL) FailSystem("cannot write {}", name_);
}

void File::Close() {
  if (is_open() && close(std::exchange(descriptor_, -1)) != 0) FailSystem("cannot close {}", name_);
}

std::optional<uint64_t> File::Size() const {
  struct stat status = {};
  if (fstat(descriptor_, &status) != 0) FailSystem("cannot examine {}", name_);
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

std::string FolderOf(const std::string& path) {
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  return folder.empty() ? "." : folder.string();
}

std::string TemporaryFolder() {
  const char* folder = std::getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

// Some file systems in user space give no sizes at all.
uint64_t FreeBytesIn(const std::string& folder) {
  const std::filesystem::space_info space = std::filesystem::space(folder);
  return space.capacity == 0 ? UINT64_MAX : space.available;
}

void RequireFreeSpace(const std::string& folder, uint64_t bytes, const std::string& what) {
  const uint64_t available = FreeBytesIn(folder);
  if (bytes <= available) return;
  Fail("not enough space in {}: expected {} free for {}, found {}", folder,
       FormatValue(ByteSize{bytes}), what, FormatValue(ByteSize{available}));
}

}  // namespace hone
