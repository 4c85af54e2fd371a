#include "games/game.h"

#include <cmath>

#include "base/hash.h"

namespace hone::games {

void Game::Clear() {
  plies.clear();
  policy.clear();
}

std::span<const MoveShare> Game::PolicyAt(size_t ply) const {
  const uint32_t begin = ply == 0 ? 0 : plies[ply - 1].policy_end;
  return {policy.data() + begin, plies[ply].policy_end - begin};
}

uint64_t Game::Hash() const {
  static_assert(sizeof(chess::Move) == 4, "the hash must not change, or cover padding");
  std::vector<chess::Move> moves(plies.size() - 1);
  for (size_t i = 0; i < moves.size(); ++i) moves[i] = plies[i].move;
  return HashBytes(moves.data(), moves.size() * sizeof(chess::Move));
}

uint64_t HeldOutThreshold(double fraction) {
  return static_cast<uint64_t>(std::ldexp(fraction, 64));
}

}  // namespace hone::games
