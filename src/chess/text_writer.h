// The text of chess/notation.h, written in place at tens of millions of positions a second. Each
// function returns the end of its text, and may overwrite 8 bytes beyond it.
#pragma once

#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "chess/position.h"

namespace hone::chess {

// Room for any FEN, and for what WriteFen overwrites.
inline constexpr size_t kFenRoom = 120;

char* WriteFen(const Position& position, int full_move, char* out);
char* WriteUci(Move move, char* out);

inline char* WriteText(std::string_view text, char* out) {
  std::memcpy(out, text.data(), text.size());
  return out + text.size();
}

// Does not branch on the sign or the length of a number of up to four digits.
[[gnu::always_inline]] inline char* WriteNumber(int number, char* out) {
  if (number <= -10000 || number >= 10000) [[unlikely]]
    return std::to_chars(out, out + 11, number).ptr;
  *out = '-';
  out += static_cast<int>(number < 0);
  const unsigned size = std::abs(number);
  const uint32_t pairs = size / 100 | size % 100 << 16;
  const uint32_t tens = pairs * 103 >> 10 & 0x000F000F;
  const uint32_t digits = tens | (pairs - 10 * tens) << 8;
  const int leading_zeros = __builtin_ctz(digits | 1 << 24) / 8;
  const uint32_t text = (digits | 0x30303030) >> 8 * leading_zeros;
  std::memcpy(out, &text, sizeof text);
  return out + 4 - leading_zeros;
}

}  // namespace hone::chess
