#include <cmath>

#include "base/tool.h"
#include "binpack/training_data.h"
#include "io/output.h"

namespace {

constexpr std::string_view kUsage = R"(
Writes the trainer's stream of positions as raw 40-byte records, for the PyTorch baseline.

Usage:   dump_positions [options] BINPACK OUT
Example: dump_positions --count=100000 small.binpack positions.raw
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    int64_t count = 1 << 17;
    tool.options().Add("count", &count, 1, 1e9, "Positions to write");
    binpack::TrainingDataOptions options;
    options.Register(tool.options());
    const std::vector<std::string> files = tool.Parse(2, 2);

    const auto sigmoid = [](double score) { return 1 / (1 + std::exp(-score / 400)); };
    std::vector<binpack::TrainingPosition> positions(count);
    binpack::TrainingData({files[0]}, options, tool.seed(), {400, sigmoid})
        .Read(std::ssize(positions), positions);
    Output output(files[1], IfExists::kFail);
    output.Write(positions.data(), std::span(positions).size_bytes());
    output.Commit();
  });
}
