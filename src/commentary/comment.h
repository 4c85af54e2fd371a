#pragma once

#include <cstdint>
#include <span>

namespace hone::commentary {

// The decoder reads the squares before a move, the squares after it, and the side to move.
inline constexpr int kVectorsPerPosition = 64;
inline constexpr int kMemoryVectors = 2 * kVectorsPerPosition + 1;

// The move that a comment is about. The decoder gets the tower's outputs as a matrix of
// `encodings`, of either element type, with 64 rows for each position. These are positions in it.
struct Subject {
  int32_t before = 0;
  int32_t after = 0;
  // After the move.
  bool black_to_move = false;
};

struct Comment {
  Subject subject;
  // From 1 to DecoderShape::max_length ids, the last of which is the end token.
  std::span<const int32_t> tokens;
};

}  // namespace hone::commentary
