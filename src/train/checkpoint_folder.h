#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "base/function_ref.h"
#include "io/file.h"

namespace hone {

// A folder of checkpoints that belongs to this process for as long as the object lives.
class CheckpointFolder {
 public:
  // Creates and locks it. Fails if another job holds it.
  explicit CheckpointFolder(std::string path);
  // Removes the folder if it holds nothing, unless the user made it.
  ~CheckpointFolder();
  CheckpointFolder(const CheckpointFolder&) = delete;
  CheckpointFolder& operator=(const CheckpointFolder&) = delete;

  const std::string& path() const { return path_; }
  std::string PathOf(int64_t step) const;
  // Paths by step, the newest first.
  std::map<int64_t, std::string, std::greater<>> List() const;
  // Keeps only the newest `count` of those up to `step` that are whole.
  void Keep(int count, int64_t step, FunctionRef<bool(const std::string&)> is_whole) const;
  void Clear() const;

 private:
  bool TryLock();
  void RemoveAbandonedDrafts() const;

  std::string path_;
  std::string lock_path_;
  File lock_;
  bool ours_ = false;
};

}  // namespace hone
