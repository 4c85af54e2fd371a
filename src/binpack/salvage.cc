#include "binpack/salvage.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "binpack/format.h"
#include "binpack/statistics.h"

namespace hone::binpack {
namespace {

// Bytes that have been passed are dropped in steps this large, since the rest must then move.
constexpr size_t kPassedBytes = 4 << 20;

bool StartsWithMagic(std::span<const uint8_t> bytes) {
  return bytes.size() >= kChunkMagic.size() &&
         std::ranges::equal(bytes.first(kChunkMagic.size()), kChunkMagic);
}

}  // namespace

bool IsSound(const ChunkView& chunk) {
  try {
    CountChunk(chunk);
    return true;
  } catch (const Error& error) {
    Warn("dropping a chunk of {} bytes: {}", chunk.payload.size(), error.what());
    return false;
  }
}

ChunkSalvager::ChunkSalvager(const std::string& name) : input_(name) {
  // Untouched until it is needed, whereas growing would hold two copies.
  window_.reserve(
      std::min<uint64_t>(kMaxPayloadBytes + 2 * kPassedBytes, input_.size().value_or(UINT64_MAX)));
}

bool ChunkSalvager::Next(ChunkView& chunk) {
  const uint64_t from = offset();
  std::optional<ChunkView> found;
  while (!Look(1).empty() && !(found = ChunkHere())) {
    start_ =
        std::find(window_.begin() + start_ + 1, window_.end(), kChunkMagic[0]) - window_.begin();
  }
  if (offset() > from) {
    Warn("{}: no good chunk from offset {} to {}", input_.name(), from, offset());
  }
  if (!found) return false;
  chunk = *found;
  start_ += kChunkHeaderBytes + chunk.payload.size();
  return true;
}

std::optional<ChunkView> ChunkSalvager::ChunkHere() {
  const std::span<const uint8_t> header = Look(kChunkHeaderBytes);
  if (header.size() < kChunkHeaderBytes || !StartsWithMagic(header)) return std::nullopt;
  const size_t payload = LoadLittleEndian<uint32_t>(&header[kChunkMagic.size()]);
  if (payload > kMaxPayloadBytes) return std::nullopt;
  const size_t size = kChunkHeaderBytes + payload;
  const std::span<const uint8_t> bytes = Look(size + kChunkMagic.size());
  if (bytes.size() < size) return std::nullopt;
  const ChunkView chunk = {bytes.subspan(kChunkHeaderBytes, payload), input_.name(),
                           offset() + kChunkHeaderBytes};
  // A wrong size could hide good chunks, so one that the next header does not confirm is tested
  // now.
  const bool confirmed =
      payload <= kLargestUsualPayloadBytes && StartsWithMagic(bytes.subspan(size));
  return confirmed || IsSound(chunk) ? std::optional(chunk) : std::nullopt;
}

std::span<const uint8_t> ChunkSalvager::Look(size_t count) {
  while (!ended_ && window_.size() - start_ < count) ReadMore();
  return std::span(window_).subspan(start_, std::min(count, window_.size() - start_));
}

void ChunkSalvager::ReadMore() {
  if (start_ >= kPassedBytes) {
    window_.erase(window_.begin(), window_.begin() + start_);
    start_ = 0;
  }
  std::string_view bytes;
  try {
    bytes = input_.Peek();
  } catch (const Error& error) {
    Warn("the input ends early: {}", error.what());
  }
  ended_ = bytes.empty();
  window_.insert(window_.end(), bytes.begin(), bytes.end());
  input_.Skip(bytes.size());
}

}  // namespace hone::binpack
