#include "games/planes.h"

#include <algorithm>

#include "chess/moves.h"

namespace hone::games {
namespace {

using chess::Color;

uint64_t Everywhere(bool set) { return -static_cast<uint64_t>(set); }

}  // namespace

void WriteBlock(const SeenPosition& seen, Color viewer, uint64_t* block) {
  const uint64_t own = ViewOf(viewer, seen.position.Pieces(viewer));
#pragma GCC unroll 6
  for (int type = 0; type < chess::kNumPieceTypes; ++type) {
    const uint64_t pieces =
        ViewOf(viewer, seen.position.Pieces(static_cast<chess::PieceType>(type)));
    block[type] = pieces & own;
    block[chess::kNumPieceTypes + type] = pieces & ~own;
  }
  block[kRepetitionPlane] = Everywhere(seen.repeated);
}

void WriteState(const chess::Position& position, uint64_t* state) {
  for (const Color color : {position.side_to_move(), Opponent(position.side_to_move())}) {
    for (const chess::CastlingSide side : {chess::kShort, chess::kLong}) {
      *state++ = Everywhere(position.HasCastlingRight(color, side));
    }
  }
  *state = position.fifty_move_counter();
}

void WritePlanes(std::span<const SeenPosition> game, Planes& planes) {
  const chess::Position& now = game.back().position;
  Color viewer = now.side_to_move();
  for (int age = 0; age < kHistoryPlies; ++age, viewer = Opponent(viewer)) {
    WriteBlock(game[std::max<int64_t>(0, std::ssize(game) - 1 - age)], viewer,
               &planes.words[(kHistoryPlies - 1 - age) * kBlockPlanes]);
  }
  WriteState(now, &planes.words[kHistoryPlies * kBlockPlanes]);
}

void History::Play(chess::Move move) {
  SeenPosition next = {chess::AfterMoveOrPass(position(), move)};
  const int64_t reach = std::min<int64_t>(next.position.fifty_move_counter(), std::ssize(game_));
  for (int64_t age = 2; age <= reach && !next.repeated; age += 2) {
    next.repeated = game_[game_.size() - age].position.SameBoard(next.position);
  }
  game_.push_back(next);
}

Planes History::planes() const {
  Planes planes;
  WritePlanes(game_, planes);
  return planes;
}

}  // namespace hone::games
