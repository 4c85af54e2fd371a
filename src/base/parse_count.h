#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/parse_number.h"

namespace hone {

// A count in a checkpoint's cursor. The limit is far beyond any run, exact as a double, and leaves
// room to go on counting.
inline std::optional<int64_t> ParseCount(std::string_view text) {
  constexpr int64_t kLargest = 1'000'000'000'000'000;
  const std::optional<int64_t> count = ParseNumber<int64_t>(text);
  return count && *count >= 0 && *count <= kLargest ? count : std::nullopt;
}

}  // namespace hone
