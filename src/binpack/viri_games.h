// Viriformat: games back to back, each a board, pairs of a move and a score, and four zero bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "binpack/chunk.h"
#include "binpack/entry.h"

namespace hone::binpack {

// Of a move with its score, and of the zeros. Every game's size is a multiple of it.
inline constexpr size_t kViriWordBytes = 4;
// A longer game is taken for damage.
inline constexpr size_t kMostViriGameBytes = size_t{1} << 19;

// The size of the game that `bytes` begin with, or 0 if they hold only a part of it.
size_t ViriGameBytes(std::span<const uint8_t> bytes);

// Whether a possible board comes first, and then a legal move or the game's end.
bool BeginsLikeViriGame(std::span<const uint8_t> bytes);

// Where the first whole game of legal moves starts that follows the end of another. `bytes` may
// begin at any word of a file.
std::optional<size_t> FindViriGame(std::span<const uint8_t> bytes);

struct ViriGame {
  size_t bytes = 0;
  // A game of Chess960 loses its rights, and the entries whose move is castling.
  unsigned castlings_left_out = 0;
};

// Appends the entries of the game at byte `at` of the payload, or fails.
ViriGame DecodeViriGame(const ChunkView& games, size_t at, std::vector<Entry>& entries);

// Each entry must have a move, and follow from the one before. Returns the end of the game.
uint8_t* EncodeViriGame(std::span<const Entry> entries, uint8_t* out);

}  // namespace hone::binpack
