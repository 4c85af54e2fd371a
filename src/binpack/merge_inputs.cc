#include "binpack/merge_inputs.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/progress.h"
#include "binpack/decoder.h"
#include "binpack/format.h"
#include "io/input.h"

namespace hone::binpack {
namespace {

constexpr uint64_t kSampledChunks = 16;
constexpr uint64_t kSampledBytes = 1 << 20;

}  // namespace

MergeInputs::MergeInputs(const std::vector<std::string>& names, const std::string& spool_folder) {
  Progress progress("inputs checked", static_cast<double>(names.size()));
  for (const std::string& name : names) {
    if (IsPlainFileName(name) && std::filesystem::is_regular_file(name)) {
      Source& source = sources_.emplace_back(Source{.name = name});
      ForEachChunkLocation(File::OpenForReading(name), [&](ChunkLocation chunk) {
        source.bytes += chunk.size;
        ++source.chunks;
      });
    } else {
      sources_.push_back(Spool(name, spool_folder));
    }
    progress.Update(static_cast<double>(sources_.size()));
  }
}

MergeInputs::Source MergeInputs::Spool(const std::string& name, const std::string& folder) {
  ChunkReader reader(name);
  if (!spool_.is_open()) spool_ = File::Temporary(folder);
  Source source = {.name = reader.input().name(), .spooled = true, .start = spool_bytes_};
  Progress progress("bytes read", 0);
  std::vector<uint8_t> buffer;
  for (ChunkView chunk; reader.Next(buffer, chunk); ++source.chunks) {
    const auto size = static_cast<uint32_t>(chunk.payload.size());
    spool_.Write(kChunkMagic.data(), kChunkMagic.size());
    spool_.Write(&size, sizeof size);
    spool_.Write(chunk.payload.data(), size);
    source.bytes = reader.input().offset();
    progress.Update(static_cast<double>(source.bytes), source.name);
  }
  spool_bytes_ += source.bytes;
  return source;
}

const File& MergeInputs::Open(size_t input) {
  if (sources_[input].spooled) return spool_;
  OpenFile& slot = open_[input % open_.size()];
  if (slot.input != input) slot = {input, File::OpenForReading(sources_[input].name)};
  return slot.file;
}

// Headers are read again rather than remembered, so memory does not grow with the data.
ChunkLocation MergeInputs::ChunkAt(size_t input, uint64_t offset) {
  const Source& source = sources_[input];
  std::array<uint8_t, kChunkHeaderBytes> header{};
  Open(input).ReadAt(source.start + offset, header.data(), header.size());
  const uint64_t size = kChunkHeaderBytes + ParseChunkHeader(header, source.name, offset);
  if (offset + size > source.bytes) {
    FailAtOffset(source.name, offset, "the chunk that was checked", "that the file has changed");
  }
  return {offset, size};
}

void MergeInputs::CopyChunk(size_t input, ChunkLocation chunk, Output& output) {
  output.CopyFrom(Open(input), sources_[input].start + chunk.offset, chunk.size);
}

double MergeInputs::EstimatePositionsPerByte(size_t input) {
  const Source& source = sources_[input];
  const uint64_t samples = std::min(kSampledChunks, source.chunks);
  double positions = 0;
  double covered_bytes = 0;
  std::vector<uint8_t> buffer;
  ChunkLocation chunk;
  for (uint64_t index = 0; index < source.chunks; ++index) {
    chunk = ChunkAt(input, chunk.offset + chunk.size);
    if (index * samples % source.chunks >= samples) continue;
    ChunkView view = ReadChunk(Open(input), {source.start + chunk.offset, chunk.size}, buffer);
    view = {view.payload, source.name, view.offset - source.start};
    ChunkDecoder decoder(view);
    double entries = 0;
    while (!decoder.Done() && decoder.next_chain() < kSampledBytes / samples) {
      entries += decoder.SkipChain().entries;
    }
    if (entries > 0) positions += entries * view.payload.size() / decoder.next_chain();
    covered_bytes += chunk.size;
  }
  if (positions == 0) Fail("{}: expected positions to count, found empty chunks", source.name);
  return positions / covered_bytes;
}

}  // namespace hone::binpack
