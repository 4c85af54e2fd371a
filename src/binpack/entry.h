#pragma once

#include <cstdint>

#include "binpack/training_position.h"
#include "chess/position.h"
#include "chess/types.h"

namespace hone::binpack {

// The score of an entry that is not to be trained on and only keeps its chain unbroken.
inline constexpr int kSkippedScore = 32002;

// One record of training data. Score and result are from the side to move.
struct Entry {
  chess::Position position;
  chess::Move move;
  int16_t score = 0;  // In the units of the engine that made it.
  int8_t result = 0;  // -1, 0 or +1.
  int ply = 0;

  bool operator==(const Entry&) const = default;

  // For an entry that has just been made; see Position::CopyFieldsTo().
  [[gnu::always_inline]] void CopyFieldsTo(Entry& copy) const {
    position.CopyFieldsTo(copy.position);
    copy.move.from = move.from;
    copy.move.to = move.to;
    copy.move.kind = move.kind;
    copy.move.promotion = move.promotion;
    copy.score = score;
    copy.result = result;
    copy.ply = ply;
  }
};

inline TrainingPosition ToTrainingPosition(const Entry& entry) {
  const chess::Position& position = entry.position;
  const auto orient = [&](chess::Bitboard squares) {
    return position.side_to_move() == chess::kBlack ? __builtin_bswap64(squares) : squares;
  };
  const chess::TypePlanes& types = position.types();
  return {.theirs = orient(position.theirs()),
          .types = {orient(types.plane0), orient(types.plane1), orient(types.plane2)},
          .score = static_cast<float>(entry.score),
          .result = entry.result};
}

}  // namespace hone::binpack
