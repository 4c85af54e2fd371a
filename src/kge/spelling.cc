#include "kge/spelling.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>

#include "base/text.h"

namespace hone::kge {
namespace {

constexpr int32_t kZeroWidthSpace = 0x200b;
constexpr int32_t kByteOrderMark = 0xfeff;
// utf8proc sorts a letter's accents in quadratic time.
constexpr size_t kLongestNormalised = 1024;

bool IsAsciiByte(char byte) { return (byte & 0x80) == 0; }

const uint8_t* BytesOf(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

bool IsSpace(int32_t letter) { return utf8proc_category(letter) == UTF8PROC_CATEGORY_ZS; }

// The bytes of the space that `text` starts with; 0 if there is none.
size_t SpaceBytes(std::string_view text) {
  int32_t letter = 0;
  const ptrdiff_t bytes = utf8proc_iterate(BytesOf(text), std::ssize(text), &letter);
  const bool is_space = IsSpace(letter) || letter == kZeroWidthSpace || letter == kByteOrderMark;
  return bytes > 0 && is_space ? bytes : 0;
}

std::string_view LastLetter(std::string_view text) {
  size_t start = text.size() - 1;
  while (start > 0 && (text[start] & 0xc0) == 0x80) --start;
  return text.substr(start);
}

// Composes, and makes spaces plain. What is not UTF-8, as a command line may be, stays as it is.
std::string Normalise(std::string_view text, int more_options = 0) {
  if (text.size() > kLongestNormalised || IsAscii(text)) return std::string(text);
  uint8_t* bytes = nullptr;
  const ptrdiff_t size = utf8proc_map_custom(
      BytesOf(text), std::ssize(text), &bytes,
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | more_options),
      [](int32_t letter, void*) { return IsSpace(letter) ? ' ' : letter; }, nullptr);
  const std::unique_ptr<uint8_t, decltype(&std::free)> owner(bytes, &std::free);
  if (size == UTF8PROC_ERROR_NOMEM) throw std::bad_alloc();
  return size < 0 ? std::string(text) : std::string(bytes, bytes + size);
}

}  // namespace

bool IsAscii(std::string_view text) { return std::ranges::all_of(text, IsAsciiByte); }

std::string_view TrimName(std::string_view text) {
  for (text = Trim(text); !text.empty(); text = Trim(text)) {
    if (IsAsciiByte(text.front()) && IsAsciiByte(text.back())) break;
    if (const size_t first = SpaceBytes(text)) {
      text.remove_prefix(first);
    } else if (const size_t last = SpaceBytes(LastLetter(text))) {
      text.remove_suffix(last);
    } else {
      break;
    }
  }
  return text;
}

std::string UsualSpelling(std::string_view name) { return Normalise(TrimName(name)); }

std::string LookalikeKey(std::string_view name) {
  std::string key = Lowercase(Normalise(
      TrimName(name), UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE | UTF8PROC_LUMP));
  std::ranges::replace(key, '_', ' ');
  if (key.ends_with('.')) key.pop_back();
  const std::string_view digits(key.data(), key.size() - (key.ends_with(".0") ? 2 : 0));
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string_view::npos)
    return key;
  return std::string(digits.substr(std::min(digits.find_first_not_of('0'), digits.size() - 1)));
}

}  // namespace hone::kge
