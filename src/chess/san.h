// Moves in standard algebraic notation.
#pragma once

#include <string>
#include <string_view>

#include "chess/position.h"

namespace hone::chess {

struct SanReading {
  enum Status { kLegal, kUnreadable, kIllegal, kAmbiguous };

  Status status = kUnreadable;
  Move move = {};
};

// Also takes Ng1-f3, g1f3, e8Q and 0-0, and a pass (--, Z0 or 0000), which gives "no move".
// Signs of capture and check are not held against the board.
SanReading ParseSan(const Position& position, std::string_view text);

// For a legal move or a pass.
std::string ToSan(const Position& position, Move move);

}  // namespace hone::chess
