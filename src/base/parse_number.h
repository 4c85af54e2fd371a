#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace hone {

// Nothing unless all of `text` is a number that fits the type.
template <class Number>
std::optional<Number> ParseNumber(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

}  // namespace hone
