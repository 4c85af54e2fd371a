// What the binpack decoder and encoder must agree on.
//
//   file      chunks, back to back
//   chunk     "BINP", the payload's size (32 bits, little-endian), then whole chains
//   chain     a stem (one entry in full), the number of further entries (16 bits, big-endian),
//             then movetext, padded with zeros to a byte
//   movetext  per entry, most significant bit first: which of the mover's pieces moves, which of
//             that piece's MoveChoices it takes, and how the score changes
//
// The width of each index depends on the board, so the end of a chain is found only by replaying
// it.
#pragma once

#include <immintrin.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "chess/position.h"

namespace hone::binpack {

inline constexpr std::string_view kChunkMagic = "BINP";
inline constexpr size_t kChunkHeaderBytes = 8;
inline constexpr size_t kUsualPayloadBytes = size_t{1} << 20;  // Writers stop a little beyond it.
inline constexpr size_t kLargestUsualPayloadBytes = 2 * kUsualPayloadBytes;
inline constexpr size_t kMaxPayloadBytes = size_t{100} << 20;  // Other readers refuse more.
inline constexpr size_t kStemBytes = 32;
inline constexpr size_t kChainHeaderBytes = kStemBytes + 2;
inline constexpr unsigned kMaxContinuations = 65535;
inline constexpr int kMaxStemPly = 16383;

static_assert(std::endian::native == std::endian::little);

template <typename Integer>
Integer LoadLittleEndian(const uint8_t* bytes) {
  Integer value = 0;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}
inline uint64_t LoadBigEndian64(const uint8_t* bytes) {
  return __builtin_bswap64(LoadLittleEndian<uint64_t>(bytes));
}
inline unsigned LoadBigEndian16(const uint8_t* bytes) { return bytes[0] << 8 | bytes[1]; }

inline void StoreBigEndian(uint64_t value, int size, uint8_t* bytes) {
  for (int i = 0; i < size; ++i) bytes[i] = static_cast<uint8_t>(value >> 8 * (size - 1 - i));
}

// Signed to unsigned, on 16 bits, so that small magnitudes stay small: 0, -1, 1, -2, 2...
constexpr uint16_t Zigzag(int16_t value) { return static_cast<uint16_t>(2 * value ^ value >> 15); }
constexpr int16_t Unzigzag(unsigned code) { return static_cast<int16_t>(code >> 1 ^ -(code & 1)); }

// The bits spent on an index into `count` things, where count > 0.
// The intrinsic avoids the branch that std::bit_width takes on zero.
inline unsigned IndexWidth(unsigned count) { return 32 - _lzcnt_u32(count - 1); }

// The numbered moves of one piece: its destinations in ascending order, four times each if it
// promotes, then for a king long and short castling if it holds the right, possible or not.
struct MoveChoices {
  [[gnu::always_inline]] MoveChoices(const chess::Position& position, chess::Square from)
      : destinations(position.Destinations(from)) {
    const chess::PieceType type = position.TypeAt(from);
    pawn_destinations = destinations & -static_cast<chess::Bitboard>(type == chess::kPawn);
    castlings = position.castling_rights() >> 2 * position.side_to_move() & 3 &
                -static_cast<unsigned>(type == chess::kKing);
  }

  bool Promotes() const { return (pawn_destinations & chess::kEndRanks) != 0; }
  unsigned NumDestinations() const { return chess::PopCount(destinations); }
  unsigned Count() const {
    if (Promotes()) [[unlikely]]
      return 4 * NumDestinations();
    return NumDestinations() + std::popcount(castlings);
  }

  chess::Bitboard destinations;
  chess::Bitboard pawn_destinations;  // The same for a pawn, otherwise empty.
  unsigned castlings;                 // One bit per chess::CastlingSide.
};

}  // namespace hone::binpack
