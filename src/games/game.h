#pragma once

// A game to train on. It begins at the standard position, as all games in chunks do.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "chess/types.h"
#include "games/sample.h"

namespace hone::games {

inline constexpr int kMostPlies = 50'000;

// A position, and the move that leaves it.
struct Ply {
  // Chunks do not tell a game's last move, which may therefore be "no move".
  chess::Move move = {};
  bool repeated = false;
  // In [-1, 1], for the mover.
  std::optional<float> search_value = {};
  // Where its part of Game::policy ends.
  uint32_t policy_end = 0;

  bool operator==(const Ply&) const = default;
};

// `result` is White's.
inline int ResultForMover(int result, size_t ply) { return ply % 2 == 0 ? result : -result; }

struct Game {
  // 1, 0 or -1 for White.
  int result = 0;
  std::vector<Ply> plies;
  std::vector<MoveShare> policy;

  void Clear();
  std::span<const MoveShare> PolicyAt(size_t ply) const;
  // Of the positions alone, so a game has one hash in every format and under any annotation.
  uint64_t Hash() const;
};

// Games with a hash below this are held out.
uint64_t HeldOutThreshold(double fraction);

}  // namespace hone::games
