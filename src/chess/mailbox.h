// A board as a byte for each square, which is the way to and from formats that list the squares.
#pragma once

#include <immintrin.h>

#include <array>
#include <bit>
#include <cstdint>

#include "chess/position.h"

namespace hone::chess {

// An empty square's code is 0.
constexpr uint8_t PieceCode(Color color, PieceType type) { return 8 * color + type + 1; }

using Mailbox = std::array<uint8_t, kNumSquares>;
using CodeTable = std::array<uint8_t, 16>;

// A word for each rank, whose bytes are the table's values for the codes of its squares.
[[gnu::always_inline]] inline std::array<uint64_t, 8> TranslateRanks(const Position& position,
                                                                     const CodeTable& table) {
  const __m256i values = _mm256_broadcastsi128_si256(std::bit_cast<__m128i>(table));
  const __m256i file_bits = _mm256_set1_epi64x(static_cast<int64_t>(0x8040201008040201));
  const __m256i rank_of_byte =
      _mm256_setr_epi64x(0, 0x0101010101010101, 0x0202020202020202, 0x0303030303030303);
  const TypePlanes& types = position.types();
  const Bitboard black =
      position.ours() ^ (position.Occupied() & (position.side_to_move() - Bitboard{1}));
  const auto half = [&](char first_rank) __attribute__((always_inline)) {
    const auto where = [&](Bitboard squares, char bit) {
      const __m256i ranks = _mm256_shuffle_epi8(_mm256_set1_epi64x(static_cast<int64_t>(squares)),
                                                rank_of_byte | _mm256_set1_epi8(first_rank));
      return _mm256_cmpeq_epi8(ranks & file_bits, file_bits) & _mm256_set1_epi8(bit);
    };
    return _mm256_shuffle_epi8(values, where(types.plane0, 1) | where(types.plane1, 2) |
                                           where(types.plane2, 4) | where(black, 8));
  };
  const __m256i halves[] = {half(0), half(4)};
  return std::bit_cast<std::array<uint64_t, 8>>(halves);
}

// The squares whose byte has the given bit.
inline Bitboard SquaresWithBit(const Mailbox& squares, int bit) {
  const auto half = [&](int first) -> Bitboard {
    const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(&squares[first]));
    return static_cast<uint32_t>(_mm256_movemask_epi8(_mm256_slli_epi16(bytes, 7 - bit)));
  };
  return half(0) | half(32) << 32;
}

}  // namespace hone::chess
