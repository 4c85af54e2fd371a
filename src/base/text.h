#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hone {

// Drops white space at both ends, a carriage return too.
std::string_view Trim(std::string_view text);
std::string_view WithoutByteOrderMark(std::string_view text);
std::string Lowercase(std::string_view text);

// The non-empty pieces between any of the separators.
std::vector<std::string_view> Split(std::string_view text, std::string_view separators = " \t");
std::string Join(const std::vector<std::string>& pieces, std::string_view separator);

// One word for a POSIX shell, quoted only where needed.
std::string ShellQuote(std::string_view word);

// Text from a file, made safe and short enough for an error message.
std::string Excerpt(std::string_view text);

}  // namespace hone
