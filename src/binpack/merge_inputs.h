// Any number of binpacks with checked framing, read at any offset through a few descriptors.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "binpack/chunk.h"
#include "io/file.h"
#include "io/output.h"

namespace hone::binpack {

class MergeInputs {
 public:
  // Pipes and `.gz` files are copied into one nameless file in `spool_folder`.
  MergeInputs(const std::vector<std::string>& names, const std::string& spool_folder);

  size_t count() const { return sources_.size(); }
  uint64_t bytes(size_t input) const { return sources_[input].bytes; }

  ChunkLocation ChunkAt(size_t input, uint64_t offset);
  void CopyChunk(size_t input, ChunkLocation chunk, Output& output);

  // From about a megabyte of chains, taken all over the input.
  double EstimatePositionsPerByte(size_t input);

 private:
  struct Source {
    std::string name;
    uint64_t bytes = 0;
    uint64_t chunks = 0;
    bool spooled = false;
    uint64_t start = 0;  // In the file that holds it.
  };
  struct OpenFile {
    size_t input = SIZE_MAX;
    File file;
  };

  Source Spool(const std::string& name, const std::string& folder);
  const File& Open(size_t input);

  std::vector<Source> sources_;
  File spool_;
  uint64_t spool_bytes_ = 0;
  // Opening a file again costs a hundredth of copying a chunk, so a few slots are enough.
  std::array<OpenFile, 8> open_;
};

}  // namespace hone::binpack
