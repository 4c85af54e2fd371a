// Castling in Chess960. A Position has room only for the rights of standard chess, so it gets none,
// and they are kept beside it.
#pragma once

#include <optional>
#include <string_view>

#include "chess/notation.h"

namespace hone::chess {

class Chess960Rights {
 public:
  Chess960Rights() = default;
  explicit Chess960Rights(Bitboard rooks) : rooks_(rooks) {}

  // Takes rights written KQkq or as the rooks' files. Throws like ParseFen.
  Fen ReadFen(std::string_view text);

  // The king going to its rook, if that is legal. AfterMoveOrPass plays it; Position::Play cannot.
  std::optional<Move> Castling(const Position& position, CastlingSide side) const;
  void Update(const Position& before, Move move);

 private:
  Bitboard rooks_ = 0;
};

}  // namespace hone::chess
