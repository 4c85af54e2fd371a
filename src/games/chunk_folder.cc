#include "games/chunk_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <vector>

#include "base/error.h"
#include "games/game_files.h"
#include "io/output.h"

namespace hone::games {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> Content(const fs::path& folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

}  // namespace

ChunkFolder::ChunkFolder(const std::string& path, std::span<const std::string> inputs,
                         bool overwrite)
    : ChunkFolder(path, inputs, overwrite, {kValidationFolder}) {}

ChunkFolder::ChunkFolder(const std::string& path, std::span<const std::string> inputs,
                         bool overwrite, std::set<fs::path> parts)
    : path_(path), draft_(path_ / ".draft"), parts_(std::move(parts)) {
  if (path.empty() || path == "-" || path.starts_with('|')) {
    FailUsage("expected a folder to write, found '{}'", path);
  }
  std::error_code error;
  if (fs::exists(path_, error) && !fs::is_directory(path_)) {
    Fail("{}: expected the name of a folder to write, found a file", path);
  }
  created_ = fs::create_directories(path_, error);
  if (error) Fail("cannot create {}: {}", path, error.message());
  lock_ = File(open(path.c_str(), O_RDONLY | O_CLOEXEC), path);
  if (flock(lock_.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    Fail("another program is writing {}", path);
  }
  RequireReplaceable(inputs, overwrite);
  fs::remove_all(draft_);
  if (!fs::create_directory(draft_, error)) Fail("cannot write in {}: {}", path, error.message());
}

ChunkFolder::~ChunkFolder() {
  std::error_code ignored;
  fs::remove_all(draft_, ignored);
  if (created_) fs::remove(path_, ignored);  // Only if it is empty.
}

void ChunkFolder::RequireReplaceable(std::span<const std::string> inputs, bool overwrite) const {
  const fs::path folder = fs::canonical(path_);
  for (const std::string& input : inputs) {
    std::error_code no_file;
    const fs::path real = fs::canonical(input == "-" ? "/dev/stdin" : input, no_file);
    if (!no_file && *real.lexically_relative(folder).begin() != "..") {
      Fail("the output {} holds an input ({})", path_.string(), input);
    }
  }
  for (auto entry = fs::recursive_directory_iterator(path_); entry != fs::end(entry); ++entry) {
    const fs::path& found = entry->path();
    if (found == draft_) {
      entry.disable_recursion_pending();
      continue;
    }
    if (!overwrite) {
      Fail("{} is not empty; give another name, or --overwrite to replace it", path_.string());
    }
    if (found.extension() == ".chunk" && !entry->is_directory()) continue;
    if (parts_.contains(found.filename()) || found.filename() == kUnfinishedMark) continue;
    Fail("{}: expected only chunks in a folder to replace, found {}", path_.string(),
         found.string());
  }
}

void ChunkFolder::Write(const fs::path& name, std::string_view bytes) const {
  const fs::path path = fs::absolute(draft_ / name);
  fs::create_directories(path.parent_path());
  Output output(path, IfExists::kFail);
  output.Write(bytes);
  output.Commit();
}

void ChunkFolder::Commit() {
  const fs::path mark = path_ / kUnfinishedMark;
  // New chunks reach the disk before old ones go.
  if (Content(path_).size() > 1 && syncfs(lock_.descriptor()) != 0) {
    FailSystem("cannot write {}", path_.string());
  }
  fs::create_directory(mark);
  for (const fs::path& old : Content(path_)) {
    if (old.extension() == ".chunk" || parts_.contains(old.filename())) fs::remove_all(old);
  }
  for (const fs::path& file : Content(draft_)) fs::rename(file, path_ / file.filename());
  fs::remove(mark);
}

}  // namespace hone::games
