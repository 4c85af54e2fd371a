#pragma once

// Which of a policy's kPolicySize logits stands for which move.

#include <optional>
#include <vector>

#include "chess/position.h"
#include "games/sample.h"

namespace hone::games {

// The move must be one that some piece can make.
int MoveIndex(chess::Color mover, chess::Move move);

// The legal move with this index, if there is one.
std::optional<chess::Move> MoveOfIndex(const chess::Position& position, int index);

inline constexpr int kLc0Moves = 1858;

// lc0's moves in its order, as White would play them. A move to the last rank that names no piece
// is a knight's promotion if a pawn makes it.
const std::vector<chess::Move>& Lc0Moves();

}  // namespace hone::games
