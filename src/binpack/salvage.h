// Finds the chunks of a damaged binpack.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "binpack/chunk.h"
#include "io/input.h"

namespace hone::binpack {

// Whether the chunk passes every check of binpack-info. Warns if it does not.
bool IsSound(const ChunkView& chunk);

class ChunkSalvager {
 public:
  explicit ChunkSalvager(const std::string& name);

  // The next chunk whose framing can be trusted, valid until the next call. Unless it is larger
  // than kLargestUsualPayloadBytes, it may still fail IsSound(). An input that breaks off, as a
  // damaged .gz file does, ends there with a warning.
  bool Next(ChunkView& chunk);

  const Input& input() const { return input_; }

 private:
  // The next `count` bytes, or fewer at the end.
  std::span<const uint8_t> Look(size_t count);
  void ReadMore();
  uint64_t offset() const { return input_.offset() - (window_.size() - start_); }
  std::optional<ChunkView> ChunkHere();

  Input input_;
  bool ended_ = false;
  std::vector<uint8_t> window_;
  size_t start_ = 0;
};

}  // namespace hone::binpack
