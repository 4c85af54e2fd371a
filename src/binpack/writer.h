// Writes a binpack, closing chunks where Stockfish's tools do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "binpack/encoder.h"
#include "binpack/entry.h"
#include "binpack/format.h"
#include "io/output.h"

namespace hone::binpack {

// Writes a header and the payload.
void WriteChunk(Output& output, std::span<const uint8_t> payload);

class Writer {
 public:
  // A chunk is closed when a chain is about to start and it already holds `payload_bytes`.
  explicit Writer(Output& output, size_t payload_bytes = kUsualPayloadBytes)
      : output_(output), payload_bytes_(payload_bytes) {}

  void Write(const Entry& entry);

  // Copies a chain that is already encoded, or several that are to stay in one chunk.
  void WriteChain(std::span<const uint8_t> chain);

  // Closes the current chunk. Call it before committing the output.
  void Flush();

 private:
  void FlushIfFull();

  Output& output_;
  size_t payload_bytes_;
  ChainEncoder encoder_;
};

}  // namespace hone::binpack
