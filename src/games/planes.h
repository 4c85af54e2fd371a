#pragma once

// From a game to the input of a policy network.

#include <cstdint>
#include <span>
#include <vector>

#include "chess/position.h"
#include "games/sample.h"

namespace hone::games {

// The input is a block for each of the last positions, oldest first, and then the state.
inline constexpr int kHistoryPlies = 8;
// The viewer's pawns to king, the opponent's, and whether the position has occurred before.
inline constexpr int kBlockPlanes = 13;
inline constexpr int kRepetitionPlane = 12;
// The mover's short and long castling rights, the opponent's, and the halfmove clock.
inline constexpr int kStatePlanes = 5;
static_assert(kHistoryPlies * kBlockPlanes + kStatePlanes == kInputPlanes);

struct SeenPosition {
  chess::Position position;
  bool repeated = false;
};

// Mirrors the ranks for Black. Applied twice, it gives the squares back.
inline chess::Bitboard ViewOf(chess::Color viewer, chess::Bitboard squares) {
  return viewer == chess::kBlack ? __builtin_bswap64(squares) : squares;
}

void WriteBlock(const SeenPosition& seen, chess::Color viewer, uint64_t* block);
void WriteState(const chess::Position& position, uint64_t* state);
// For the last of `game`, which must reach back to the first position or by kHistoryPlies.
void WritePlanes(std::span<const SeenPosition> game, Planes& planes);

// The positions of a game so far. For a lone FEN: History(ParseFen(text).position).planes().
class History {
 public:
  explicit History(const chess::Position& start = chess::Position::Start()) : game_{{start}} {}

  // A legal move, or "no move" to pass.
  void Play(chess::Move move);

  const chess::Position& position() const { return game_.back().position; }
  bool repeated() const { return game_.back().repeated; }
  Planes planes() const;

 private:
  std::vector<SeenPosition> game_;
};

}  // namespace hone::games
