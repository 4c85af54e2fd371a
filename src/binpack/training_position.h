// The compact record that a trainer receives. Light enough for device code.
#pragma once

#include <cstdint>

#include "base/host_device.h"
#include "chess/types.h"

namespace hone::chess {
class Position;
}

namespace hone::binpack {

// A position seen from the side to move, which plays up the board: if that is black, the ranks are
// flipped (square ^ 56) and the colours swapped. Files are never mirrored.
struct TrainingPosition {
  HONE_HOST_DEVICE chess::Bitboard Occupied() const { return types.Occupied(); }
  HONE_HOST_DEVICE int PieceCount() const { return chess::PopCount(Occupied()); }
  HONE_HOST_DEVICE chess::PieceType TypeAt(int square) const { return types.At(square); }
  HONE_HOST_DEVICE bool IsTheirs(int square) const { return (theirs >> square & 1) != 0; }

  // Side 0 is the mover and side 1 the opponent.
  HONE_HOST_DEVICE chess::Square KingSquare(int side) const {
    return chess::LowestSquare(types.Of(chess::kKing) & (side == 0 ? ~theirs : theirs));
  }

  bool operator==(const TrainingPosition&) const = default;

  chess::Bitboard theirs = 0;
  chess::TypePlanes types;
  float score = 0;    // For the mover.
  int8_t result = 0;  // For the mover: -1, 0 or +1.
  uint8_t unused = 0;
  uint16_t file = 0;  // The number of the data file that it came from.
};
static_assert(sizeof(TrainingPosition) == 40);

TrainingPosition MakeTrainingPosition(const chess::Position& position, float score = 0,
                                      int result = 0);

}  // namespace hone::binpack
