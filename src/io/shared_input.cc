#include "io/shared_input.h"

#include <filesystem>

#include "base/error.h"

namespace hone {

void CheckEveryRankCanRead(const std::string& name, const Ranks& ranks) {
  if (ranks.size() == 1) return;
  std::error_code missing;
  if (name != "-" && !std::filesystem::is_other(name, missing)) return;
  Fail("{} can be read only once, but each of the {} ranks must read it; save it to a file first",
       name == "-" ? "standard input" : name, ranks.size());
}

}  // namespace hone
