#include "binpack/chunk.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "binpack/format.h"

namespace hone::binpack {
namespace {

[[noreturn]] void FailTruncated(std::string_view file, uint64_t offset, uint64_t expected,
                                uint64_t found) {
  FailAtOffset(file, offset, fmt::format("a chunk of {} bytes", expected),
               fmt::format("the end of the file after {}: the file is truncated", found));
}

}  // namespace

void FailAtOffset(std::string_view file, uint64_t offset, std::string_view expected,
                  std::string_view found, std::source_location where) {
  throw Error(fmt::format("{}, offset {}: expected {}, found {}", file, offset, expected, found),
              where);
}

uint32_t ParseChunkHeader(std::span<const uint8_t> bytes, std::string_view file, uint64_t offset) {
  if (bytes.empty() && offset == 0) FailAtOffset(file, 0, "a binpack", "an empty file");
  const std::string_view magic = TextOf(bytes).substr(0, kChunkMagic.size());
  if (!kChunkMagic.starts_with(magic)) {
    std::string verdict = offset > 0 ? "the file is corrupt" : "this is not a binpack";
    if (const auto content = offset > 0 ? std::nullopt : DescribeContent(TextOf(bytes)))
      verdict += " but " + *content;
    FailAtOffset(file, offset, Excerpt(kChunkMagic),
                 fmt::format("{}: {}", Excerpt(magic), verdict));
  }
  if (bytes.size() < kChunkHeaderBytes) {
    FailAtOffset(file, offset, "a chunk header of 8 bytes",
                 fmt::format("only {}: the file is truncated", bytes.size()));
  }
  const auto size = LoadLittleEndian<uint32_t>(&bytes[kChunkMagic.size()]);
  if (size > kMaxPayloadBytes) {
    FailAtOffset(file, offset, "a chunk of at most 100 MiB", fmt::format("one of {} bytes", size));
  }
  return size;
}

std::optional<uint32_t> ReadChunkHeader(Input& input) {
  const uint64_t offset = input.offset();
  // The start of a file that is no binpack says what it is instead.
  if (offset == 0 && !input.Peek(kChunkHeaderBytes).starts_with(kChunkMagic))
    ParseChunkHeader(BytesOf(input.Peek(kTellingBytes)), input.name(), 0);
  std::array<uint8_t, kChunkHeaderBytes> header{};
  const size_t found = input.Read(header.data(), header.size());
  if (found == 0 && offset > 0) return std::nullopt;
  return ParseChunkHeader({header.data(), found}, input.name(), offset);
}

bool ReadNextChunk(Input& input, std::vector<uint8_t>& buffer, ChunkView& chunk) {
  const uint64_t offset = input.offset();
  const std::optional<uint32_t> payload = ReadChunkHeader(input);
  if (!payload) return false;
  const uint32_t size = *payload;
  if (size > buffer.capacity()) buffer.clear();  // Growing need not copy the last chunk.
  size_t found = 0;
  // A damaged size gets its memory only once more data than usual has come.
  for (const size_t goal : {std::min<size_t>(size, kLargestUsualPayloadBytes), size_t{size}}) {
    buffer.resize(goal);
    found += input.Read(buffer.data() + found, goal - found);
    if (found < goal) FailTruncated(input.name(), offset, size, found);
  }
  chunk = {buffer, input.name(), offset + kChunkHeaderBytes};
  return true;
}

void ForEachChunkLocation(const File& file, FunctionRef<void(ChunkLocation)> visit) {
  const uint64_t file_size = file.Size().value_or(0);
  // One read covers several headers if chunks are tiny, and costs no more than a header if not.
  std::array<uint8_t, 4096> buffer{};
  std::span<const uint8_t> ahead;
  uint64_t offset = 0;
  do {
    if (ahead.size() < kChunkHeaderBytes) {
      ahead = {buffer.data(), std::min<uint64_t>(buffer.size(), file_size - offset)};
      file.ReadAt(offset, buffer.data(), ahead.size());
    }
    const uint32_t payload = ParseChunkHeader(ahead, file.name(), offset);
    const uint64_t left = file_size - offset - kChunkHeaderBytes;
    if (payload > left) FailTruncated(file.name(), offset, payload, left);
    const uint64_t size = kChunkHeaderBytes + payload;
    visit({offset, size});
    offset += size;
    ahead = ahead.subspan(std::min<uint64_t>(size, ahead.size()));
  } while (offset < file_size);
}

ChunkView ReadChunk(const File& file, ChunkLocation location, std::vector<uint8_t>& buffer) {
  const uint64_t offset = location.offset + kChunkHeaderBytes;
  buffer.resize(location.size - kChunkHeaderBytes);
  file.ReadAt(offset, buffer.data(), buffer.size());
  return {buffer, file.name(), offset};
}

}  // namespace hone::binpack
