#pragma once

#include <filesystem>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "io/file.h"

namespace hone::games {

// A folder whose chunks appear in Commit. Until then they lie in a hidden folder within it, which
// the destructor removes, as does the next run after a kill.
class ChunkFolder {
 public:
  // A folder that holds something needs `overwrite`, and even so may hold only chunks, and none of
  // `inputs`.
  ChunkFolder(const std::string& path, std::span<const std::string> inputs, bool overwrite);
  // The same, with other files and folders than that of validation games beside the chunks.
  ChunkFolder(const std::string& path, std::span<const std::string> inputs, bool overwrite,
              std::set<std::filesystem::path> parts);
  ~ChunkFolder();

  // `name` is relative to the folder. Any number of threads may call this.
  void Write(const std::filesystem::path& name, std::string_view bytes) const;
  void Commit();

 private:
  void RequireReplaceable(std::span<const std::string> inputs, bool overwrite) const;

  std::filesystem::path path_;
  std::filesystem::path draft_;
  std::set<std::filesystem::path> parts_;
  bool created_ = false;
  File lock_;
};

}  // namespace hone::games
