// What the binary formats share. A packed board is a set of occupied squares and a nibble for each
// of them, in ascending order and low nibble first.
#pragma once

#include <immintrin.h>

#include <array>
#include <cstdint>
#include <cstring>

#include "binpack/format.h"
#include "chess/position.h"

namespace hone::binpack {

// For each bit of a nibble, the squares whose nibble has it.
using NibblePlanes = std::array<chess::Bitboard, 4>;

inline constexpr uint64_t kLowBitOfNibbles = 0x1111111111111111;

// These two take 16 bytes, and at most 32 occupied squares.
inline NibblePlanes UnpackNibbles(const uint8_t* bytes, chess::Bitboard occupied) {
  const auto plane = [&](int bit) -> chess::Bitboard {
    const uint64_t low = _pext_u64(LoadLittleEndian<uint64_t>(bytes), kLowBitOfNibbles << bit);
    const uint64_t high = _pext_u64(LoadLittleEndian<uint64_t>(bytes + 8), kLowBitOfNibbles << bit);
    return _pdep_u64(low | high << 16, occupied);
  };
  return {plane(0), plane(1), plane(2), plane(3)};
}

inline void PackNibbles(const NibblePlanes& planes, chess::Bitboard occupied, uint8_t* bytes) {
  uint64_t low = 0;
  uint64_t high = 0;
#pragma GCC unroll 4
  for (int bit = 0; bit < 4; ++bit) {
    const uint64_t pieces = _pext_u64(planes[bit], occupied);
    low |= _pdep_u64(pieces, kLowBitOfNibbles << bit);
    high |= _pdep_u64(pieces >> 16, kLowBitOfNibbles << bit);
  }
  std::memcpy(bytes, &low, sizeof low);
  std::memcpy(bytes + sizeof low, &high, sizeof high);
}

// The squares that have each bit of their PieceType, and the reverse.
inline std::array<chess::Bitboard, 3> TypeBits(const chess::TypePlanes& types) {
  const auto [plane0, plane1, plane2] = types;
  return {types.Occupied() & ~plane0, types.Occupied() & ~(plane0 ^ plane1),
          plane2 & (plane0 | plane1)};
}
inline chess::TypePlanes TypesOfBits(chess::Bitboard occupied, chess::Bitboard bit0,
                                     chess::Bitboard bit1, chess::Bitboard bit2) {
  return {occupied & ~bit0, bit0 ^ bit1, bit2 | (bit0 & bit1)};
}

// The 24 bytes with which bulletformat and viriformat begin. A nibble is the type, or 6 for a rook
// that may castle, plus 8 for black.
struct PackedBoard {
  static constexpr size_t kBytes = 24;

  // Returns null, or what is wrong.
  const char* Load(const uint8_t* bytes) {
    const auto occupied = LoadLittleEndian<uint64_t>(bytes);
    if (chess::PopCount(occupied) > chess::kMaxPieces) return "more than 32 pieces";
    const auto [bit0, bit1, bit2, bit3] = UnpackNibbles(bytes + 8, occupied);
    castling_rooks = bit1 & bit2;
    types = TypesOfBits(occupied, bit0 | castling_rooks, bit1, bit2 & ~castling_rooks);
    black = bit3;
    return (castling_rooks & bit0) != 0 ? "a piece of no known type" : nullptr;
  }

  void Store(uint8_t* bytes) const {
    const chess::Bitboard occupied = types.Occupied();
    const auto [bit0, bit1, bit2] = TypeBits(types);
    std::memcpy(bytes, &occupied, sizeof occupied);
    PackNibbles({bit0 & ~castling_rooks, bit1, bit2 | castling_rooks, black}, occupied, bytes + 8);
  }

  chess::TypePlanes types;
  chess::Bitboard black = 0;
  chess::Bitboard castling_rooks = 0;
};

// The rooks that hold the castling rights are on these squares, in the order of the rights' bits.
inline constexpr chess::Bitboard kCorners = 0x8100000000000081;

inline chess::Bitboard CastlingRooks(const chess::Position& position) {
  return _pdep_u64(position.castling_rights(), kCorners);
}

// Checks a board, and gives it the en-passant target, which is 64 for none, if the capture is
// legal. Returns null, or what is wrong.
inline const char* CompleteBoard(chess::Position& position, unsigned target) {
  if (target == chess::kNumSquares) return position.FindDefect();
  if (target > chess::kNumSquares) return "an en-passant square off the board";
  chess::Position with_target = position;
  with_target.set_en_passant(static_cast<chess::Square>(target));
  if (const char* defect = with_target.FindDefect()) return defect;
  if (position.CanCaptureEnPassant(static_cast<chess::Square>(target))) position = with_target;
  return nullptr;
}

// Moves of 16 bits: two squares, then the promotion from the knight up, then the kind.
struct MoveLayout {
  unsigned Pack(chess::Move move) const {
    const int promotion =
        move.kind == chess::MoveKind::kPromotion ? move.promotion - chess::kKnight : 0;
    return kind_codes[static_cast<int>(move.kind)] << 14 | promotion << 12 |
           move.from << from_shift | move.to << (6 - from_shift);
  }

  chess::Move Unpack(unsigned bits) const {
    chess::Move move = {static_cast<chess::Square>(bits >> from_shift & 63),
                        static_cast<chess::Square>(bits >> (6 - from_shift) & 63)};
    for (int kind = 1; bits >> 14 != 0 && kind < 4; ++kind) {
      if (kind_codes[kind] == bits >> 14) move.kind = static_cast<chess::MoveKind>(kind);
    }
    if (move.kind == chess::MoveKind::kPromotion)
      move.promotion = static_cast<chess::PieceType>(chess::kKnight + (bits >> 12 & 3));
    return move;
  }

  int from_shift;
  std::array<unsigned, 4> kind_codes;  // By chess::MoveKind.
};

}  // namespace hone::binpack
