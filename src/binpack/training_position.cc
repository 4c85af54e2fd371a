#include "binpack/training_position.h"

#include "chess/position.h"

namespace hone::binpack {

TrainingPosition MakeTrainingPosition(const chess::Position& position, float score, int result) {
  const auto orient = [&](chess::Bitboard squares) {
    return position.side_to_move() == chess::kBlack ? __builtin_bswap64(squares) : squares;
  };
  const chess::TypePlanes& types = position.types();
  return {.theirs = orient(position.theirs()),
          .types = {orient(types.plane0), orient(types.plane1), orient(types.plane2)},
          .score = score,
          .result = static_cast<int8_t>(result)};
}

}  // namespace hone::binpack
