// The nouns of chess. Light enough for device code.
#pragma once

#include <cstdint>

#include "base/host_device.h"

namespace hone::chess {

// A set of squares: bit s stands for square s.
using Bitboard = uint64_t;

// 8 * rank + file. Only the squares that the rules mention have names.
enum Square : uint8_t { kA1 = 0, kE1 = 4, kH1 = 7, kA8 = 56, kH8 = 63 };
enum Color : uint8_t { kWhite, kBlack };
enum PieceType : int8_t { kNoPiece = -1, kPawn, kKnight, kBishop, kRook, kQueen, kKing };

inline constexpr int kNumSquares = 64;
inline constexpr int kNumPieceTypes = 6;
inline constexpr int kMaxPieces = 32;

HONE_HOST_DEVICE constexpr Color Opponent(Color color) { return static_cast<Color>(color ^ 1); }

HONE_HOST_DEVICE constexpr Square MakeSquare(int file, int rank) {
  return static_cast<Square>(8 * rank + file);
}
HONE_HOST_DEVICE constexpr int FileOf(int square) { return square & 7; }
HONE_HOST_DEVICE constexpr int RankOf(int square) { return square >> 3; }
HONE_HOST_DEVICE constexpr Bitboard Bit(int square) { return Bitboard{1} << square; }

// The square that is to `color` what `square` is to white.
HONE_HOST_DEVICE constexpr Square Relative(Color color, int square) {
  return static_cast<Square>(square ^ (56 * color));
}

HONE_HOST_DEVICE inline int PopCount(Bitboard squares) {
#ifdef __CUDA_ARCH__
  return __popcll(squares);
#else
  return __builtin_popcountll(squares);
#endif
}

// `squares` must not be empty.
HONE_HOST_DEVICE inline Square LowestSquare(Bitboard squares) {
#ifdef __CUDA_ARCH__
  return static_cast<Square>(__ffsll(static_cast<long long>(squares)) - 1);
#else
  return static_cast<Square>(__builtin_ctzll(squares));
#endif
}

HONE_HOST_DEVICE inline Square PopLowestSquare(Bitboard& squares) {
  const Square square = LowestSquare(squares);
  squares &= squares - 1;
  return square;
}

// What stands on each square, without its colour: plane i holds bit i of (type + 1). Unlike an
// array of squares this fits in registers, and a move updates it without a branch.
struct TypePlanes {
  Bitboard plane0 = 0;
  Bitboard plane1 = 0;
  Bitboard plane2 = 0;

  HONE_HOST_DEVICE constexpr Bitboard Occupied() const { return plane0 | plane1 | plane2; }

  HONE_HOST_DEVICE constexpr PieceType At(int square) const {
    const Bitboard code =
        (plane0 >> square & 1) + 2 * (plane1 >> square & 1) + 4 * (plane2 >> square & 1);
    return static_cast<PieceType>(static_cast<int>(code) - 1);
  }

  HONE_HOST_DEVICE constexpr Bitboard Of(PieceType type) const {
    if (type == kKing) return plane1 & plane2;  // Code 7 is unused.
    const int code = type + 1;
    return ((code & 1) != 0 ? plane0 : ~plane0) & ((code & 2) != 0 ? plane1 : ~plane1) &
           ((code & 4) != 0 ? plane2 : ~plane2);
  }

  // Replaces whatever stands on the square; kNoPiece empties it.
  HONE_HOST_DEVICE constexpr void Set(int square, PieceType type) {
    const auto code = static_cast<Bitboard>(type + 1);
    plane0 = (plane0 & ~Bit(square)) | (code & 1) << square;
    plane1 = (plane1 & ~Bit(square)) | (code >> 1 & 1) << square;
    plane2 = (plane2 & ~Bit(square)) | (code >> 2) << square;
  }

  bool operator==(const TypePlanes&) const = default;
};

// Numbered as in a binpack.
enum class MoveKind : uint8_t { kOrdinary, kPromotion, kCastling, kEnPassant };

// Castling goes from the king to its rook (e1h1, e1a1). The default value means "no move".
struct Move {
  Square from = kA1;
  Square to = kA1;
  MoveKind kind = MoveKind::kOrdinary;
  PieceType promotion = kNoPiece;

  constexpr bool IsNone() const { return from == to; }
  bool operator==(const Move&) const = default;
};

}  // namespace hone::chess
