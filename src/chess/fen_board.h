// The first field of a FEN, read without a branch on its letters.
#pragma once

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

#include "chess/position.h"

namespace hone::chess {

// What ReadFenBoard() looks at, whatever the size of the field.
inline constexpr size_t kFenBoardRoom = 80;

// Where the letter stands among the 64 that begin at `text`.
inline uint64_t PlacesOf(char letter, const char* text) {
  const auto half = [&](int first) -> uint64_t {
    const __m256i letters = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(text + first));
    return static_cast<uint32_t>(
        _mm256_movemask_epi8(_mm256_cmpeq_epi8(letters, _mm256_set1_epi8(letter))));
  };
  return half(0) | half(32) << 32;
}

// False unless the first `size` letters are eight ranks of eight squares.
bool ReadFenBoard(const char* text, size_t size, Color side_to_move, Position& position);

}  // namespace hone::chess
