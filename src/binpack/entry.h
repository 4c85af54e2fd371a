#pragma once

#include <cstdint>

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
};

}  // namespace hone::binpack
