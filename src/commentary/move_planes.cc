#include "commentary/move_planes.h"

#include "games/planes.h"

namespace hone::commentary {
namespace {

void WalkLine(chess::PgnLine& line, games::History history, bool with_variations,
              FunctionRef<void(chess::PgnMove&, const MovePlanes&)> visit) {
  MovePlanes planes = {};
  planes.after = history.planes();
  for (chess::PgnMove& move : line) {
    const bool branches = with_variations && !move.variations.empty();
    const std::optional<games::History> fork = branches ? std::optional(history) : std::nullopt;
    history.Play(move.move);
    planes = {planes.after, history.planes(),
              history.position().side_to_move() == chess::kBlack ? UINT64_MAX : 0};
    visit(move, planes);
    if (!fork) continue;
    for (chess::PgnLine& variation : move.variations) WalkLine(variation, *fork, true, visit);
  }
}

}  // namespace

void ForEachMove(chess::PgnGame& game, bool with_variations,
                 FunctionRef<void(chess::PgnMove&, const MovePlanes&)> visit) {
  WalkLine(game.moves, games::History(game.start.position), with_variations, visit);
}

}  // namespace hone::commentary
