#include "binpack/game_decoder.h"

namespace hone::binpack {
namespace {

// As from bulletformat, or from a FEN whose move number is always 1.
bool HasNoPly(const Entry& entry) { return entry.move.IsNone() && entry.ply <= 1; }

// Without a branch for each: between shuffled positions, every condition is a toss of a coin.
bool All(auto... conditions) { return (static_cast<unsigned>(conditions) & ...) != 0; }

}  // namespace

bool CouldFollow(const Entry& earlier, const Entry& later) {
  const auto lost = [&](auto kind) {
    return chess::PopCount(earlier.position.Pieces(kind)) -
           chess::PopCount(later.position.Pieces(kind));
  };
  if (HasNoPly(earlier) && HasNoPly(later)) {
    return All(lost(chess::kPawn) >= 0, (later.result == 0) == (earlier.result == 0),
               later.position.PieceCount() <= earlier.position.PieceCount()) &&
           !later.position.SameBoard(earlier.position);
  }
  const int plies = later.ply - earlier.ply;
  const int other_mover = later.position.side_to_move() ^ earlier.position.side_to_move();
  if (!All(plies > 0, other_mover == plies % 2, lost(chess::kPawn) >= 0,
           later.result == (1 - 2 * other_mover) * earlier.result)) {
    return false;
  }
  const auto could_lose = [&](int pieces) { return All(pieces >= 0, pieces <= (plies + 1) / 2); };
  return could_lose(lost(chess::kWhite)) && could_lose(lost(chess::kBlack));
}

[[gnu::flatten]] Chain GameDecoder::SkipGame() {
  return DecodeGame([](ChunkDecoder& decoder, const Entry& stem) {
    return decoder.DecodeChain(stem, [](const Entry&) {});
  });
}

}  // namespace hone::binpack
