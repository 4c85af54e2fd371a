#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"

namespace hone {

// What is wrong with a line because of the way its file was saved. A lone carriage return would
// hide the lines after it, but UTF-16 seems to have those too.
inline std::optional<std::string> FaultOfLine(std::string_view line) {
  if (line.find('\0') != line.npos) return "expected text in UTF-8, found " + Excerpt(line);
  if (Trim(line).find('\r') != line.npos) return "lines must end with LF or CRLF, not CR";
  return std::nullopt;
}

}  // namespace hone
