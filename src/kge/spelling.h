#pragma once

// One text has several spellings in UTF-8, which depend on the program that saved it.

#include <string>
#include <string_view>

namespace hone::kge {

bool IsAscii(std::string_view text);

// Trim(), and also drops Unicode's other spaces, such as the no-break and the zero-width one.
std::string_view TrimName(std::string_view text);

// Equal for spellings of one name: trimmed, with accents composed (NFC) and every space plain.
std::string UsualSpelling(std::string_view name);

// Equal for names that people take for the same, or that programs turn into each other. It also
// ignores case, width, the kind of apostrophe or dash, a final full stop and zeros around a number.
std::string LookalikeKey(std::string_view name);

}  // namespace hone::kge
