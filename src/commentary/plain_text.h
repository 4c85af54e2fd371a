#pragma once

#include <string>
#include <string_view>

namespace hone::commentary {

// A byte that is no part of valid UTF-8 is read as Windows-1252, which includes PGN's Latin-1.
std::string ToUtf8(std::string_view bytes);

// The same on one line: each run of spaces and control characters becomes one space, or nothing at
// either end.
std::string ToPlainLine(std::string_view bytes);

// A plain line that no PGN reader takes for anything but prose when it stands between braces.
std::string ToSafeComment(std::string_view bytes);

// Of any script.
bool HasLetter(std::string_view text);

// Removes the first character of `bytes`, which is not empty, and reads it as ToUtf8 does.
char32_t TakeCharacter(std::string_view& bytes);

}  // namespace hone::commentary
