#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.h"

namespace hone {

// Writes gzip with one member for each piece of the data, so that threads can share the work. The
// bytes depend on the data alone.
class GzipWriter {
 public:
  static constexpr size_t kPieceBytes = 1 << 18;
  // A piece, its member and a compressor.
  static constexpr size_t kBytesPerThread = 5 * kPieceBytes;

  explicit GzipWriter(const File& file);
  GzipWriter(const GzipWriter&) = delete;
  ~GzipWriter();

  void Write(std::string_view bytes);
  void Finish() { WriteMembers(); }

 private:
  void WriteMembers();

  const File& file_;
  // Never none, as even a file without data needs a member. Only the last may be short.
  std::vector<std::string> pieces_;
};

}  // namespace hone
