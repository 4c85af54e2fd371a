#include "games/game_builder.h"

#include <algorithm>
#include <bitset>
#include <cmath>

#include "base/error.h"
#include "chess/moves.h"
#include "games/move_index.h"
#include "games/planes.h"

namespace hone::games {
namespace {

using namespace chess;

// Leaves room for writers that round to 16 bits.
constexpr double kRounding = 0.02;

}  // namespace

// The mover's pieces are the opponent's in the next block.
std::optional<Move> GameBuilder::MoveTowards(const uint64_t* block) const {
  const uint64_t* const moved = block + kNumPieceTypes;
  const auto squares = [&](int type) {
    return ViewOf(Opponent(position_.side_to_move()), moved[type]);
  };
  Bitboard after = 0;
  for (int type = 0; type < kNumPieceTypes; ++type) after |= squares(type);
  const Bitboard left = position_.ours() & ~after;
  const Bitboard reached = after & ~position_.ours();
  if (left == 0 || reached == 0) return std::nullopt;

  const Bitboard king = left & position_.Pieces(kKing);
  const bool castles = king != 0 && left != king;
  int promotion = kQueen;
  while (promotion > kKnight && (squares(promotion) & reached) == 0) --promotion;
  const Move move =
      MoveBetween(position_, LowestSquare(castles ? king : left),
                  LowestSquare(castles ? left ^ king : reached), static_cast<PieceType>(promotion));
  return IsLegal(position_, move) ? std::optional(move) : std::nullopt;
}

std::optional<Skip> GameBuilder::AddPosition(const uint64_t* block) {
  const size_t number = game_.plies.size();
  if (number == kMostPlies) return Skip{"too large", fmt::format("over {} moves", kMostPlies)};
  const std::optional<Move> move = number > 0 ? MoveTowards(block) : std::nullopt;
  if (move) {
    game_.plies.back().move = *move;
    position_.Play(*move);
  }
  uint64_t expected[kBlockPlanes];
  WriteBlock({position_}, position_.side_to_move(), expected);
  if ((number > 0 && !move) || !std::equal(block, block + kRepetitionPlane, expected)) {
    if (number == 0) return Skip{kNotFromTheStart};
    return Skip{"illegal move", fmt::format("no move leads to position {}", number)};
  }
  game_.plies.push_back({.repeated = block[kRepetitionPlane] != 0});
  return std::nullopt;
}

void GameBuilder::SetSearchValue(float value) {
  if (!(std::abs(value) <= 1 + kRounding))
    Fail("expected a search value in [-1, 1], found {}", value);
  game_.plies.back().search_value = std::clamp(value, -1.0F, 1.0F);
}

void GameBuilder::SetPolicy(std::span<const MoveShare> policy) {
  std::bitset<kPolicySize> named;
  double sum = 0;
  for (const auto [move, share] : policy) {
    if (move < 0 || move >= kPolicySize) {
      Fail("expected a policy index in [0, {}), found {}", kPolicySize, move);
    }
    if (named[move]) Fail("expected each policy index once, found {} twice", move);
    if (!(share >= 0)) Fail("expected a policy value in [0, 1], found {}", share);
    named[move] = true;
    sum += share;
  }
  if (std::abs(sum - 1) > kRounding) Fail("expected a policy that sums to 1, found {:g}", sum);
  game_.policy.insert(game_.policy.end(), policy.begin(), policy.end());
  Ply& ply = game_.plies.back();
  ply.policy_end = game_.policy.size();
  if (policy.size() == 1) ply.move = MoveOfIndex(position_, policy[0].move).value_or(Move());
}

int CheckedResult(float result) {
  if (result != 1 && result != 0 && result != -1) {
    Fail("expected a result of 1, 0 or -1, found {}", result);
  }
  return static_cast<int>(result);
}

}  // namespace hone::games
