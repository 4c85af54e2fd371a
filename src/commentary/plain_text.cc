#include "commentary/plain_text.h"

#include <boost/locale/utf.hpp>
#include <cctype>
#include <iterator>

namespace hone::commentary {
namespace {

namespace utf = boost::locale::utf;
using Utf8 = utf::utf_traits<char>;

// Bytes 0x80 to 0x9f.
constexpr std::u32string_view kWindows1252 = U"€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";

bool IsBlank(char32_t character) {
  return character <= ' ' || (character >= 0x7f && character <= 0xa0) || character == 0x2028 ||
         character == 0x2029 || character == 0xfeff;
}

// Punctuation, figurines and other symbols lie between and above these ranges.
bool IsLetter(char32_t character) {
  if (character < 0x80) return std::isalpha(static_cast<int>(character)) != 0;
  return (character >= 0xc0 && character < 0x2000) || (character >= 0x3040 && character < 0xd800);
}

}  // namespace

char32_t TakeCharacter(std::string_view& bytes) {
  const char* next = bytes.begin();
  const char32_t decoded = Utf8::decode(next, bytes.end());
  if (decoded != utf::illegal && decoded != utf::incomplete) {
    bytes = {next, bytes.end()};
    return decoded;
  }
  const auto byte = static_cast<uint8_t>(bytes.front());
  bytes.remove_prefix(1);
  return byte < 0xa0 ? kWindows1252[byte - 0x80] : byte;
}

std::string ToUtf8(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) Utf8::encode(TakeCharacter(bytes), std::back_inserter(text));
  return text;
}

std::string ToPlainLine(std::string_view bytes) {
  std::string line;
  line.reserve(bytes.size());
  for (bool after_blank = false; !bytes.empty();) {
    const char32_t character = TakeCharacter(bytes);
    if (!IsBlank(character)) {
      if (after_blank && !line.empty()) line += ' ';
      Utf8::encode(character, std::back_inserter(line));
    }
    after_blank = IsBlank(character);
  }
  return line;
}

std::string ToSafeComment(std::string_view bytes) {
  std::string comment = ToPlainLine(bytes);
  // Brackets would make commands, such as [%eval 9], and to some readers tags.
  for (char& letter : comment) {
    if (letter == '{' || letter == '[') letter = '(';
    if (letter == '}' || letter == ']') letter = ')';
  }
  return comment;
}

bool HasLetter(std::string_view text) {
  while (!text.empty()) {
    if (IsLetter(TakeCharacter(text))) return true;
  }
  return false;
}

}  // namespace hone::commentary
