#include "binpack/writer.h"

namespace hone::binpack {

void WriteChunk(Output& output, std::span<const uint8_t> payload) {
  const auto size = static_cast<uint32_t>(payload.size());
  output.Write(kChunkMagic);
  output.Write(&size, sizeof size);
  output.Write(payload.data(), payload.size());
}

void Writer::Write(const Entry& entry) {
  if (encoder_.Continues(entry)) return encoder_.Extend(entry);
  FlushIfFull();
  encoder_.StartChain(entry);
}

void Writer::WriteChain(std::span<const uint8_t> chain) {
  FlushIfFull();
  encoder_.AddChains(chain);
}

void Writer::Flush() {
  if (!encoder_.bytes().empty()) WriteChunk(output_, encoder_.bytes());
  encoder_.Clear();
}

void Writer::FlushIfFull() {
  if (encoder_.bytes().size() >= payload_bytes_) Flush();
}

}  // namespace hone::binpack
