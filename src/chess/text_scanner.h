// Reads text in the very form that chess/text_writer.h gives it, several times as fast as
// chess/notation.h does. It only tells whether the text has that form: what has not is left to
// the parsers, which take any spacing and say what is wrong.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "chess/fen_board.h"

namespace hone::chess {

// The caller makes sure that the text goes on for as long as it could ask: a FEN takes at most
// kFenRoom letters, and a number 8. Each call looks at up to 8 more.
class TextScanner {
 public:
  explicit TextScanner(const char* text) : next_(text) {}

  // Whether all that was asked for has been there. If not, the results mean nothing.
  bool matched() const { return matched_; }
  const char* next() const { return next_; }

  void Require(bool condition) {
    if (!condition) [[unlikely]]
      matched_ = false;
  }

  [[gnu::always_inline]] void Skip(std::string_view expected) {
    Require(std::memcmp(next_, expected.data(), expected.size()) == 0);
    next_ += expected.size();
  }

  // Does not branch.
  bool SkipIf(char letter) {
    const bool found = *next_ == letter;
    next_ += static_cast<int>(found);
    return found;
  }

  std::string_view Take(size_t size) {
    next_ += size;
    return {next_ - size, size};
  }

  // Of up to 7 digits, without a branch on how many.
  [[gnu::always_inline]] int TakeNumber(int most) {
    constexpr uint64_t kOnes = 0x0101010101010101;
    uint64_t digits = 0;
    std::memcpy(&digits, next_, sizeof digits);
    digits ^= '0' * kOnes;
    const unsigned size = _tzcnt_u64(((digits + (128 - 10) * kOnes) | digits) & 128 * kOnes) / 8;
    next_ += size;
    digits <<= -8 * size & 63;
    digits = (digits * (10 << 8 | 1) >> 8) & 0x00FF00FF00FF00FF;
    digits = (digits * (100 << 16 | 1) >> 16) & 0x0000FFFF0000FFFF;
    const auto number = static_cast<int>(digits * (uint64_t{10000} << 32 | 1) >> 32);
    Require(size - 1 < 7 && number <= most);
    return number;
  }

  [[gnu::always_inline]] int TakeSignedNumber(int most) {
    const int sign = SkipIf('-') ? -1 : 1;
    return static_cast<int>(static_cast<unsigned>(TakeNumber(most)) * sign);
  }

  // Of a possible position without an en-passant square. Returns the number of the move.
  [[gnu::always_inline]] int TakeFen(Position& position) {
    const size_t size = _tzcnt_u64(PlacesOf(' ', next_));
    const char side = next_[size + 1];
    Require(ReadFenBoard(next_, size, side == 'b' ? kBlack : kWhite, position));
    next_ += size;
    Skip(" ");
    Require((side == 'w') != (side == 'b'));
    ++next_;
    Skip(" ");
    position.set_castling_rights(TakeRights());
    Skip(" - ");
    position.set_fifty_move_counter(TakeNumber(UINT16_MAX));
    Skip(" ");
    const int full_move = TakeNumber(UINT16_MAX);
    Require(full_move > 0);
    matched_ = matched_ && position.FindDefect() == nullptr && !position.OpponentInCheck();
    return full_move;
  }

 private:
  [[gnu::always_inline]] unsigned TakeRights() {
    if (*next_ == '-') {
      ++next_;
      return 0;
    }
    unsigned rights = SkipIf('K') * CastlingRight(kWhite, kShort);
    rights |= SkipIf('Q') * CastlingRight(kWhite, kLong);
    rights |= SkipIf('k') * CastlingRight(kBlack, kShort);
    rights |= SkipIf('q') * CastlingRight(kBlack, kLong);
    Require(rights != 0);
    return rights;
  }

  const char* next_;
  bool matched_ = true;
};

}  // namespace hone::chess
