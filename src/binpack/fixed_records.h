// The formats with a record of a fixed size for each entry: Stockfish's .bin, and bulletformat.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "binpack/chunk.h"
#include "binpack/entry.h"
#include "binpack/position_format.h"

namespace hone::binpack {

inline constexpr size_t kBinBytes = 40;
inline constexpr size_t kBulletBytes = 32;

// The decoders return null, or what is wrong. A move is legal, or none.
// `previous` is any decoded or default entry; if it is the one before in the game, this takes half
// the time.
const char* DecodeBin(const uint8_t* bytes, const Entry& previous, Entry& entry);
// Gives white to move, ply 0, and no move or rights.
const char* DecodeBullet(const uint8_t* bytes, Entry& entry);

// The encoders return the end of what they wrote, and may overwrite 8 bytes beyond it.
uint8_t* EncodeBin(std::span<const Entry> entries, uint8_t* out);
uint8_t* EncodeBullet(std::span<const Entry> entries, uint8_t* out);

inline size_t RecordBytes(Format format) {
  return format == Format::kBin ? kBinBytes : kBulletBytes;
}

// Fails unless a file of this size ends with a whole record.
void RequireWholeRecords(Format format, std::string_view file, uint64_t size);

// Decodes the record that starts at byte `at` of the payload, or fails.
void DecodeRecord(const ChunkView& records, size_t at, const Entry& previous, Entry& entry);

}  // namespace hone::binpack
