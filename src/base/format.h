#pragma once

#include <fmt/core.h>

#include <source_location>
#include <string>
#include <type_traits>

namespace hone {

// A checked format string that remembers where it was written.
template <class... Args>
struct BasicMessage {
  template <class Text>
  consteval BasicMessage(const Text& literal,
                         std::source_location location = std::source_location::current())
      : text(literal), where(location) {}

  std::string Format(const Args&... args) const {
    return fmt::vformat(text, fmt::make_format_args(args...));
  }

  fmt::format_string<const Args&...> text;
  std::source_location where;
};

template <class... Args>
using Message = BasicMessage<std::type_identity_t<Args>...>;

}  // namespace hone
