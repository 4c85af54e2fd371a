#include "support/chains.h"

#include <algorithm>

#include "binpack/chunk.h"
#include "binpack/decoder.h"
#include "binpack/writer.h"

namespace hone::testing {
namespace {

constexpr int kScores = 30000;

}  // namespace

std::vector<std::string> ReadChunks(const std::string& path) {
  std::vector<std::string> chunks;
  binpack::ChunkReader reader(path);
  std::vector<uint8_t> buffer;
  for (binpack::ChunkView chunk; reader.Next(buffer, chunk);) {
    chunks.emplace_back(buffer.begin(), buffer.end());
  }
  return chunks;
}

std::vector<std::string> ReadChains(const std::string& path) {
  std::vector<std::string> chains;
  binpack::ChunkReader reader(path);
  std::vector<uint8_t> buffer;
  for (binpack::ChunkView chunk; reader.Next(buffer, chunk);) {
    for (binpack::ChunkDecoder decoder(chunk); !decoder.Done();) {
      const std::span<const uint8_t> bytes = decoder.SkipChain().bytes;
      chains.emplace_back(bytes.begin(), bytes.end());
    }
  }
  return chains;
}

std::vector<std::string> Sorted(std::vector<std::string> pieces) {
  std::ranges::sort(pieces);
  return pieces;
}

void WriteNumberedChains(const std::string& path, int count) {
  Output output(path, IfExists::kFail);
  binpack::Writer writer(output);
  binpack::Entry entry = {.position = chess::Position::Start(), .move = {}};
  for (int number = 0; number < count; ++number) {
    entry.score = static_cast<int16_t>(number % kScores);
    entry.ply = number / kScores;
    writer.Write(entry);
  }
  writer.Flush();
  output.Commit();
}

int ChainNumber(const std::string& chain) {
  const binpack::ChunkView view = {{reinterpret_cast<const uint8_t*>(chain.data()), chain.size()},
                                   "a chain"};
  const binpack::Entry stem = binpack::ChunkDecoder(view).PeekStem();
  return stem.ply * kScores + stem.score;
}

}  // namespace hone::testing
