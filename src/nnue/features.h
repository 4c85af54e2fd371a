#pragma once

// The inputs of a net: one feature for each piece, as seen from each side.

#include <cstdint>

#include "base/host_device.h"
#include "binpack/training_position.h"

namespace hone::nnue {

// Each king bucket has a bank of rows: 12 planes of 64 squares.
inline constexpr int kBankRows = 768;

// One side's view of a position: rows within the bank that its king selects.
struct alignas(8) View {
  uint16_t rows[chess::kMaxPieces];
  uint32_t count;
  uint32_t bank;
};

// Squares here have the ranks flipped for black, so that a side's own pawns move up.
struct FeatureMap {
  // By the square of the viewer's king: its bank, and 7 where the files are mirrored.
  uint8_t bank[64];
  uint8_t mirror[64];
  // A piece's plane is type * type_step, plus enemy_step if it is not the viewer's.
  uint8_t type_step;
  uint8_t enemy_step;
  // The output bucket, by the number of pieces.
  uint8_t output_bucket[chess::kMaxPieces + 1];

  HONE_HOST_DEVICE int FirstRow(int type, bool enemy) const {
    return 64 * (type * type_step + (enemy ? enemy_step : 0));
  }

  // `side` is 0 for the mover and 1 for the opponent.
  HONE_HOST_DEVICE void Expand(const binpack::TrainingPosition& position, int side,
                               View& view) const {
    const int rank_flip = side * 56;
    const int king = position.KingSquare(side) ^ rank_flip;
    const int flip = rank_flip ^ mirror[king];
    uint32_t count = 0;
    for (uint64_t pieces = position.Occupied(); pieces != 0; pieces &= pieces - 1) {
      const chess::Square square = chess::LowestSquare(pieces);
      const bool enemy = position.IsTheirs(square) != (side == 1);
      view.rows[count++] = FirstRow(position.TypeAt(square), enemy) + (square ^ flip);
    }
    view.count = count;
    view.bank = bank[king];
  }
};

}  // namespace hone::nnue
