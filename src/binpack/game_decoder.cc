#include "binpack/game_decoder.h"

namespace hone::binpack {
namespace {

// As from bulletformat, or from a FEN whose move number is always 1.
bool HasNoPly(const Entry& entry) { return entry.move.IsNone() && entry.ply <= 1; }

}  // namespace

bool CouldFollow(const Entry& earlier, const Entry& later) {
  if (chess::PopCount(later.position.Pieces(chess::kPawn)) >
      chess::PopCount(earlier.position.Pieces(chess::kPawn))) {
    return false;
  }
  if (HasNoPly(earlier) && HasNoPly(later)) {
    return (later.result == 0) == (earlier.result == 0) &&
           !later.position.SameBoard(earlier.position) &&
           later.position.PieceCount() <= earlier.position.PieceCount();
  }
  const int plies = later.ply - earlier.ply;
  const bool same_mover = later.position.side_to_move() == earlier.position.side_to_move();
  if (plies <= 0 || same_mover != (plies % 2 == 0) ||
      later.result != (same_mover ? earlier.result : -earlier.result)) {
    return false;
  }
  for (const chess::Color color : {chess::kWhite, chess::kBlack}) {
    const int lost = chess::PopCount(earlier.position.Pieces(color)) -
                     chess::PopCount(later.position.Pieces(color));
    if (lost < 0 || lost > (plies + 1) / 2) return false;
  }
  return true;
}

Chain GameDecoder::SkipGame() {
  return DecodeGame([](ChunkDecoder& decoder, const Entry& stem) {
    return decoder.DecodeChain(stem, [](const Entry&) {});
  });
}

}  // namespace hone::binpack
