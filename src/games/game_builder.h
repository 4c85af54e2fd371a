#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "chess/position.h"
#include "games/game.h"
#include "games/game_source.h"

namespace hone::games {

inline constexpr std::string_view kNotFromTheStart = "not from the standard position";

// Recovers a game from records that hold its boards but not its moves.
class GameBuilder {
 public:
  explicit GameBuilder(Game& game) : game_(game) { game.Clear(); }

  // Adds the position that `block` shows to its mover, if a legal move leads there.
  std::optional<Skip> AddPosition(const uint64_t* block);
  // These are for the position just added. They fail, without naming a place, on what is no value
  // or no distribution.
  void SetSearchValue(float value);
  void SetPolicy(std::span<const MoveShare> policy);

  const chess::Position& position() const { return position_; }

 private:
  std::optional<chess::Move> MoveTowards(const uint64_t* block) const;

  Game& game_;
  chess::Position position_ = chess::Position::Start();
};

// Fails unless it is 1, 0 or -1.
int CheckedResult(float result);

}  // namespace hone::games
