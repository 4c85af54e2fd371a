#pragma once

#include <atomic>
#include <string>

namespace hone {

// A file that a table is about to replace. Which files a script points into shows only as it is
// read, so readers tell of each one.
class ReplacedFile {
 public:
  explicit ReplacedFile(std::string name);
  ~ReplacedFile();
  ReplacedFile(const ReplacedFile&) = delete;
  ReplacedFile& operator=(const ReplacedFile&) = delete;

  static void NoteReading(const std::string& name);
  void RequireUnread() const;

 private:
  std::string name_;
  std::atomic<bool> read_ = false;
};

}  // namespace hone
