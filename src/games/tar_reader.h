#pragma once

#include <exception>
#include <memory>
#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "io/input.h"

struct archive;  // NOLINT(readability-identifier-naming): libarchive's name.

namespace hone::games {

// The files in a tar archive, in its order.
class TarReader {
 public:
  static constexpr size_t kHeaderBytes = 512;
  static bool Recognises(std::string_view start);

  explicit TarReader(Input& input);

  // The next file with a wanted name, in memory. Null at the end.
  std::unique_ptr<Input> Next(FunctionRef<bool(std::string_view name)> wanted);

 private:
  void Check(int64_t status) const;
  // Holes take no room in the archive, so a few bytes of it could claim any memory.
  std::string ReadUpToHole();

  Input& input_;
  // From the input, which must not throw through the library.
  std::exception_ptr error_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace hone::games
