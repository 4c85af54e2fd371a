#include "io/reread_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "io/input.h"

namespace hone {
namespace {

int64_t ChangeTime(const struct stat& status) {
  return status.st_mtim.tv_sec % (int64_t{1} << 32) * 1'000'000'000 + status.st_mtim.tv_nsec;
}

}  // namespace

FileStamp::FileStamp(std::string name) : name_(std::move(name)) {
  struct stat status = {};
  if (name_ == "-" || stat(name_.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  size_ = status.st_size;
  nanoseconds_ = ChangeTime(status);
}

FileStamp::FileStamp(const File& file) : name_(file.name()) {
  struct stat status = {};
  if (fstat(file.descriptor(), &status) != 0) FailSystem("cannot examine {}", name_);
  size_ = status.st_size;
  nanoseconds_ = ChangeTime(status);
}

void FileStamp::RequireUnchanged() const { RequireSame(FileStamp(name_)); }

void FileStamp::RequireUnchanged(const File& file) const { RequireSame(FileStamp(file)); }

void FileStamp::RequireSame(const FileStamp& now) const {
  if (size_ < 0 || (now.size_ == size_ && now.nanoseconds_ == nanoseconds_)) return;
  Fail("{} has changed during the run: expected the {} bytes that it had, found {}", name_, size_,
       now.size_ < 0        ? "no file"
       : now.size_ == size_ ? "another modification time"
                            : std::to_string(now.size_));
}

RereadFile::RereadFile(const std::string& name)
    : file_(OpenSeekable(name)), stamp_(file_), size_(file_.Size().value_or(0)) {
  // A new descriptor is the lowest that is free.
  const bool is_scarce = file_.descriptor() >= sysconf(_SC_OPEN_MAX) / 2;
  if (is_scarce && IsPlainFileName(name) && std::filesystem::is_regular_file(name)) file_.Close();
}

void RereadFile::Use(FunctionRef<void(const File&)> read) const {
  const File reopened = file_.is_open() ? File() : File::OpenForReading(name());
  const File& file = file_.is_open() ? file_ : reopened;
  try {
    read(file);
  } catch (const Error&) {
    stamp_.RequireUnchanged(file);
    throw;
  }
  stamp_.RequireUnchanged(file);
}

void RereadFile::ReadAt(uint64_t offset, void* data, size_t size) const {
  Use([&](const File& file) { file.ReadAt(offset, data, size); });
}

}  // namespace hone
