#pragma once

// Which of a policy's kPolicySize logits stands for which move.

#include <optional>

#include "chess/position.h"
#include "games/sample.h"

namespace hone::games {

// The move must be one that some piece can make.
int MoveIndex(chess::Color mover, chess::Move move);

// The legal move with this index, if there is one.
std::optional<chess::Move> MoveOfIndex(const chess::Position& position, int index);

}  // namespace hone::games
