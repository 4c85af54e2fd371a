// Positions and moves as text: FEN and UCI.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "chess/position.h"
#include "chess/types.h"

namespace hone::chess {

inline constexpr std::string_view kStartFen =
    "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1";

struct Fen {
  Position position;
  int full_move = 1;
};

// Takes four to six fields with any spacing, and ignores a tail such as EPD's `bm e4; id "x";`.
// An en-passant square where no capture is legal is dropped. Throws, quoting the text, if it is
// malformed or the board is impossible.
Fen ParseFen(std::string_view text);

std::string ToFen(const Position& position, int full_move = 1);

std::string SquareName(Square square);

// Castling is written e1g1, and "no move" 0000.
std::string ToUci(Move move);

// The legal move with this text, if there is one. Castling may also be written e1h1.
std::optional<Move> ParseUci(const Position& position, std::string_view text);
// The same for hot loops, since an optional is returned through memory.
Move ParseUciOrNone(const Position& position, std::string_view text);

}  // namespace hone::chess
