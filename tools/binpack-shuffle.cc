#include "base/tool.h"
#include "binpack/chain_shuffle.h"

namespace {

constexpr std::string_view kUsage =
    R"(Put the games of a binpack in uniformly random order. Their chains are copied untouched, so the
file does not grow. An input larger than --memory passes through one nameless temporary file.
The same data, --seed and --memory give the same output.

Usage:  binpack-shuffle [options] IN OUT
 e.g.:  binpack-shuffle --memory=4G all.binpack shuffled.binpack
        binpack-merge a.binpack b.binpack - | binpack-shuffle - shuffled.binpack
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    binpack::ChainShuffleOptions options;
    options.Register(tool.options());
    bool overwrite = false;
    tool.options().Add("overwrite", &overwrite, "Replace OUT if it exists");
    const std::vector<std::string> files = tool.Parse(2, 2);

    Output output = OpenDataOutput(files[1], {files.data(), 1}, overwrite);
    const auto summary = binpack::ShuffleChains(files[0], options, tool.seed(), output);
    output.Commit();
    Log("wrote {} games in {} bytes to {}, shuffled {}", summary.chains, output.offset(),
        output.name(), summary.runs == 0 ? "in memory" : fmt::format("in {} parts", summary.runs));
  });
}
