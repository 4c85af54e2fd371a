#pragma once

// What the files that hold one position a line have in common.

#include <string_view>

#include "base/line_fault.h"
#include "base/text.h"

namespace hone::chess {

// A faulty line is neither, so that it is reported.
inline bool IsBlankOrComment(std::string_view line) {
  const std::string_view text = Trim(line);
  return text.empty() || (text.starts_with('#') && !FaultOfLine(text));
}

}  // namespace hone::chess
