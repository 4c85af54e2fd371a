#pragma once

// The inputs of a net: one feature for each piece, as seen from each side.

#include <cstdint>

#include "base/host_device.h"
#include "binpack/training_position.h"

namespace hone::nnue {

// Each king bucket has a bank of rows: 12 planes of 64 squares.
inline constexpr int kBankRows = 768;

// One side's view of a position: rows within the bank that its king selects.
template <int kMostRows>
struct alignas(8) ViewOf {
  static constexpr int kSlots = kMostRows;

  uint16_t rows[kSlots];
  uint32_t count;
  uint32_t bank;
};
using View = ViewOf<chess::kMaxPieces>;

// Squares here have the ranks flipped for black, so that a side's own pawns move up.
struct FeatureMap {
  // By the square of the viewer's king: its bank, and 7 where the files are mirrored.
  uint8_t bank[64];
  uint8_t mirror[64];
  // A piece's plane is type * type_step, plus enemy_step if it is not the viewer's.
  int type_step;
  int enemy_step;
  // The output bucket, by the number of pieces.
  uint8_t output_bucket[chess::kMaxPieces + 1];

  HONE_HOST_DEVICE int FirstRow(int type, bool enemy) const {
    return 64 * (type * type_step + static_cast<int>(enemy) * enemy_step);
  }

  // Fills two views: the mover's, then the opponent's.
  HONE_HOST_DEVICE void Expand(const binpack::TrainingPosition& position, View* views) const {
    const int own_king = position.KingSquare(0);
    const int their_king = position.KingSquare(1) ^ 56;
    const int own_flip = mirror[own_king];
    const int their_flip = mirror[their_king] ^ 56;
    uint32_t count = 0;
    for (uint64_t pieces = position.Occupied(); pieces != 0; ++count) {
      const chess::Square square = chess::PopLowestSquare(pieces);
      const int type = position.TypeAt(square);
      const bool theirs = position.IsTheirs(square);
      views[0].rows[count] = FirstRow(type, theirs) + (square ^ own_flip);
      views[1].rows[count] = FirstRow(type, !theirs) + (square ^ their_flip);
    }
    views[0].count = views[1].count = count;
    views[0].bank = bank[own_king];
    views[1].bank = bank[their_king];
  }
};

}  // namespace hone::nnue
