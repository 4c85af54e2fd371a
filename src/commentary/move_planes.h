#pragma once

// What a commentator is shown of a move.

#include "base/function_ref.h"
#include "chess/pgn.h"
#include "games/sample.h"

namespace hone::commentary {

// As it stands in a chunk.
struct MovePlanes {
  games::Planes before;
  games::Planes after;
  // All ones or zero, after the move.
  uint64_t black_to_move;
};

// Visits the moves in the order of the text, each with the history of its own line.
void ForEachMove(chess::PgnGame& game, bool with_variations,
                 FunctionRef<void(chess::PgnMove&, const MovePlanes&)> visit);

}  // namespace hone::commentary
