#include "base/tool.h"
#include "binpack/decoder.h"
#include "binpack/writer.h"

namespace hone::binpack {
namespace {

constexpr std::string_view kUsage =
    R"(Fill files with copies of a small binpack. Each copy's number takes the place of the fifty-move
counters, which training ignores, so that its games have hashes of their own.

Usage:  vary_games [options] IN OUT...
 e.g.:  vary_games --size=100M small.binpack a.binpack b.binpack
)";

void Run(Tool& tool) {
  ByteSize size = {100'000'000};
  tool.options().Add("size", &size, "The least size of each output");
  const std::vector<std::string> files = tool.Parse(2, Tool::kAny);
  std::vector<std::vector<uint8_t>> chains;
  ChunkReader reader(files[0]);
  std::vector<uint8_t> buffer;
  for (ChunkView chunk; reader.Next(buffer, chunk);) {
    for (ChunkDecoder decoder(chunk); !decoder.Done();) {
      const std::span<const uint8_t> bytes = decoder.SkipChain().bytes;
      chains.emplace_back(bytes.begin(), bytes.end());
    }
  }
  if (chains.empty()) Fail("{}: expected entries, found only empty chunks", files[0]);
  uint64_t copy = 0;
  for (const std::string& name : std::span(files).subspan(1)) {
    Output output(name, IfExists::kFail);
    Writer writer(output);
    for (; output.offset() < size.bytes; ++copy) {
      for (std::vector<uint8_t>& chain : chains) {
        StoreBigEndian(copy, 2, &chain[kStemBytes - 2]);
        writer.WriteChain(chain);
      }
    }
    writer.Flush();
    output.Commit();
  }
}

}  // namespace
}  // namespace hone::binpack

int main(int argc, char** argv) {
  return hone::RunTool(argc, argv, hone::binpack::kUsage,
                       [](hone::Tool& tool) { hone::binpack::Run(tool); });
}
