// Finds the chunks of a binpack, checking their framing but not what they hold.
#pragma once

#include <cstdint>
#include <optional>
#include <source_location>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "binpack/position_format.h"
#include "io/file.h"
#include "io/input.h"

namespace hone::binpack {

// Whole chains in memory: a chunk's payload or a part of it. The rest is for error messages.
struct ChunkView {
  std::span<const uint8_t> payload;
  std::string_view file;
  uint64_t offset = 0;               // Of payload[0] in the file.
  Format format = Format::kBinpack;  // Of another, the payload is whole records or games.
};

// The work of ChunkReader::Next, on an input that is already open.
bool ReadNextChunk(Input& input, std::vector<uint8_t>& buffer, ChunkView& chunk);

// Reads chunks front to back from anything that an Input can open.
class ChunkReader {
 public:
  explicit ChunkReader(const std::string& name) : input_(name) {}

  // Reads the next chunk's payload into `buffer`, which `chunk` then points to. False at the end;
  // a file with no chunk is an error.
  bool Next(std::vector<uint8_t>& buffer, ChunkView& chunk) {
    return ReadNextChunk(input_, buffer, chunk);
  }

  const Input& input() const { return input_; }

 private:
  Input input_;
};

struct ChunkLocation {
  uint64_t offset = 0;  // Of the header.
  uint64_t size = 0;    // Header and payload.
};

// Walks a seekable file by its headers alone. An empty or truncated file is an error.
void ForEachChunkLocation(const File& file, FunctionRef<void(ChunkLocation)> visit);

// Reads the payload into `buffer`.
ChunkView ReadChunk(const File& file, ChunkLocation location, std::vector<uint8_t>& buffer);

// Checks the chunk header at the start of `bytes`, which may be cut short by the end of the file,
// and returns the size of its payload.
uint32_t ParseChunkHeader(std::span<const uint8_t> bytes, std::string_view file, uint64_t offset);

// The same for the next header of a stream. Nothing at its end, unless it is empty.
std::optional<uint32_t> ReadChunkHeader(Input& input);

[[noreturn]] void FailAtOffset(std::string_view file, uint64_t offset, std::string_view expected,
                               std::string_view found,
                               std::source_location where = std::source_location::current());

}  // namespace hone::binpack
