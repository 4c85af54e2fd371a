// Lets the tools that work on chains read and write the other formats too.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "binpack/block_decoder.h"
#include "binpack/block_encoder.h"

namespace hone::binpack {

// Like ChunkReader, but encodes any other format than PGN as a binpack.
class ChainFileReader {
 public:
  explicit ChainFileReader(const std::string& name);

  bool Next(std::vector<uint8_t>& buffer, ChunkView& chunk);
  // From now on, gives whole records or games of a binary format as they are.
  void StopEncoding() { encodes_ = false; }

  Format format() const { return blocks_.format(); }
  const Input& input() const { return blocks_.input(); }

 private:
  BlockReader blocks_;
  bool encodes_ = format() != Format::kBinpack;
  InputBlock block_;
  ChainEncoder encoder_;
  uint64_t encoded_bytes_ = 0;
  LeftOut left_out_;
};

// Refuses an output whose extension is another format's, since no tool would then read it.
void RequireNameFor(Format format, const Output& output);

// Like Writer, for chains that came from a file of `format`.
class ChainFileWriter {
 public:
  ChainFileWriter(Output& output, Format format, size_t payload_bytes = kUsualPayloadBytes);

  void Write(std::span<const uint8_t> chains);
  // Call it before committing the output.
  void Finish();

 private:
  Format format_;
  Writer chunks_;
  std::vector<Entry> entries_;
  BlockEncoder encoder_;
  JoinedOutput records_;
};

}  // namespace hone::binpack
