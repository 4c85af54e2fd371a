// Which moves the rules allow.
#pragma once

#include <vector>

#include "chess/position.h"
#include "chess/types.h"

namespace hone::chess {

// Whether Position::Play() accepts the move: the piece moves that way and takes no king. Checks
// and pins are ignored. Any value of Move may be asked about.
bool IsPlayable(const Position& position, Move move);

bool IsLegal(const Position& position, Move move);

// In a fixed order; empty at checkmate and stalemate.
std::vector<Move> LegalMoves(const Position& position);

}  // namespace hone::chess
