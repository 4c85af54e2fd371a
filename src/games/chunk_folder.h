#pragma once

#include <filesystem>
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
  ~ChunkFolder();

  // `name` is relative to the folder. Any number of threads may call this.
  void Write(const std::filesystem::path& name, std::string_view bytes) const;
  void Commit();

 private:
  void RequireReplaceable(std::span<const std::string> inputs, bool overwrite) const;

  std::filesystem::path path_;
  std::filesystem::path draft_;
  bool created_ = false;
  File lock_;
};

}  // namespace hone::games
