#include "binpack/game_decoder.h"

namespace hone::binpack {

bool CouldFollow(const Entry& earlier, const Entry& later) {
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
  return chess::PopCount(later.position.Pieces(chess::kPawn)) <=
         chess::PopCount(earlier.position.Pieces(chess::kPawn));
}

Chain GameDecoder::SkipGame() {
  return DecodeGame([](ChunkDecoder& decoder, const Entry& stem) {
    return decoder.DecodeChain(stem, [](const Entry&) {});
  });
}

}  // namespace hone::binpack
