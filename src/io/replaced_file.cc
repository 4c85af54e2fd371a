#include "io/replaced_file.h"

#include <filesystem>
#include <mutex>
#include <vector>

#include "base/error.h"
#include "io/output.h"

namespace hone {
namespace {

std::mutex watched_mutex;
std::vector<ReplacedFile*> watched;

}  // namespace

ReplacedFile::ReplacedFile(std::string name) : name_(std::move(name)) {
  const std::lock_guard lock(watched_mutex);
  if (WouldReplaceData(name_)) watched.push_back(this);
}

ReplacedFile::~ReplacedFile() {
  const std::lock_guard lock(watched_mutex);
  std::erase(watched, this);
}

void ReplacedFile::NoteReading(const std::string& name) {
  const std::lock_guard lock(watched_mutex);
  for (ReplacedFile* file : watched) {
    std::error_code absent;
    if (std::filesystem::equivalent(name, file->name_, absent)) file->read_ = true;
  }
}

void ReplacedFile::RequireUnread() const {
  if (read_) Fail("the output {} is also an input, which a table is read from", name_);
}

}  // namespace hone
