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

// The move, legal or not, that joins two squares. A king that goes to a piece of its own castles.
// `promotion` counts only if a pawn reaches the last rank.
Move MoveBetween(const Position& position, Square from, Square to, PieceType promotion);

// Unlike Position::Play, takes "no move" for a pass, which analysts use to show a threat, and
// the castling of Chess960.
Position AfterMoveOrPass(Position position, Move move);

// In a fixed order; empty at checkmate and stalemate.
std::vector<Move> LegalMoves(const Position& position);

}  // namespace hone::chess
