#pragma once

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/parse_count.h"
#include "base/text.h"

namespace hone {

// A cursor that FormatValue made of so many counts.
inline std::vector<int64_t> ParseCursor(std::string_view cursor, size_t counts) {
  std::vector<int64_t> numbers;
  for (const std::string_view word : Split(cursor, ":")) {
    numbers.push_back(ParseCount(word).value_or(-1));
  }
  if (numbers.size() != counts || std::ranges::min(numbers) < 0) {
    Fail("expected a place in the data, found {}", Excerpt(cursor));
  }
  return numbers;
}

}  // namespace hone
