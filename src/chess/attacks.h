// Which squares a piece reaches. Nothing here branches on the board, because a mispredicted branch
// costs more than all of this arithmetic, and the tables are small enough to stay in the L1 cache.
#pragma once

#include <immintrin.h>

#include <array>
#include <bit>
#include <cstdint>

#include "chess/types.h"

namespace hone::chess {

inline constexpr Bitboard kEndRanks = 0xFF000000000000FF;

// The rank, file, diagonal and antidiagonal through a square, each cut in two at that square.
struct alignas(64) Lines {
  std::array<Bitboard, 4> below;
  std::array<Bitboard, 4> above;
};

// Where a piece could go if nothing stood in its way. The two differ only for pawns.
struct Reach {
  Bitboard quiet;
  Bitboard capture;
};

// Multiplying by these gathers the six inner squares of a line, which are all that can block, in
// the top bits: of a line with one square per file, and of the a-file.
inline constexpr Bitboard kFileA = 0x0101010101010101;
inline constexpr Bitboard kGatherAcross = kFileA << 1;
inline constexpr Bitboard kGatherFileA = 0x0080402010080400;

struct AttackTables {
  std::array<Lines, kNumSquares> lines;
  std::array<std::array<Bitboard, 4>, kNumSquares>
      across_and_knight;  // Rank, two diagonals, jumps.
  // By a slider's file and the gathered blockers: the files that it attacks.
  std::array<std::array<Bitboard, 64>, 8> files_seen;
  // By a slider's rank and the gathered blockers: the squares of the a-file that it attacks.
  std::array<std::array<Bitboard, 64>, 8> ranks_seen;
  std::array<std::array<std::array<Reach, kNumSquares>, 2>, kNumPieceTypes> reach;
};

extern const AttackTables kAttackTables;

inline const Reach& ReachOf(Color color, PieceType type, Square square) {
  return kAttackTables.reach[type][color][square];
}

inline Bitboard PawnAttacks(Color color, Square square) {
  return ReachOf(color, kPawn, square).capture;
}
inline Bitboard KnightAttacks(Square square) { return ReachOf(kWhite, kKnight, square).capture; }
inline Bitboard KingAttacks(Square square) { return ReachOf(kWhite, kKing, square).capture; }

// Everything that a queen or a knight on `square` would attack. Any piece's moves are the part of
// this within its Reach.
[[gnu::always_inline]] inline Bitboard VisibleFrom(Square square, Bitboard occupied) {
  const auto& [rank, diagonal, antidiagonal, jumps] = kAttackTables.across_and_knight[square];
  const int file = FileOf(square);
  const auto across = [&](Bitboard line) {
    return kAttackTables.files_seen[file][(occupied & line) * kGatherAcross >> 58] & line;
  };
  const Bitboard up_and_down =
      kAttackTables.ranks_seen[RankOf(square)][(occupied >> file & kFileA) * kGatherFileA >> 58]
      << file;
  return (across(rank) | jumps | up_and_down) | (across(diagonal) | across(antidiagonal));
}

// Whether one of `straight` attacks the square along a rank or file, or one of `diagonal` along a
// diagonal. Both must be part of `occupied`. The four lines are the four lanes of a vector.
[[gnu::always_inline]] inline bool SliderAttacks(Square square, Bitboard occupied,
                                                 Bitboard straight, Bitboard diagonal) {
  const auto spread = [](Bitboard squares) {
    return _mm256_set1_epi64x(static_cast<int64_t>(squares));
  };
  const Lines& lines = kAttackTables.lines[square];
  const auto below = std::bit_cast<__m256i>(lines.below);
  const __m256i sliders = _mm256_blend_epi32(spread(straight), spread(diagonal), 0xF0);
  const __m256i all = spread(occupied);
  const __m256i above = all & std::bit_cast<__m256i>(lines.above);
  const __m256i nearest_above = above & _mm256_sub_epi64(_mm256_setzero_si256(), above);
  // Above, the nearest piece is the lowest bit. Below it is the highest, so it is a slider exactly
  // when the sliders make a larger number than the other pieces.
  const __m256i hits =
      (nearest_above & sliders) | _mm256_cmpgt_epi64(below & sliders, below & all & ~sliders);
  return _mm256_testz_si256(hits, hits) == 0;
}

// The set holding only the n-th lowest of `squares`, counting from 0; empty if there are too few.
inline Bitboard NthBit(Bitboard squares, unsigned n) {
  return _pdep_u64(Bitboard{1} << n, squares);
}

// How many of `squares` lie below `square`.
inline int CountBelow(Bitboard squares, Square square) {
  return PopCount(squares & (Bit(square) - 1));
}

}  // namespace hone::chess
