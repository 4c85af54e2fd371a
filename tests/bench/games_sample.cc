#include "base/stopwatch.h"
#include "base/tool.h"
#include "games/training_data.h"

namespace {

constexpr std::string_view kUsage = R"(
Times the loading of games and the drawing of batches, in positions a second.

Usage:   games_sample [options] DATA...
Example: games_sample --num-threads=1 chunks
)";

constexpr int kBatchSize = 512;
constexpr int kSteps = 2000;

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    games::TrainingDataOptions options;
    options.Register(tool.options());
    const std::vector<std::string> files = tool.Parse(1, Tool::kAny);
    const Stopwatch loading;
    games::TrainingData data(files, options, tool.seed(), kSteps);
    Report("positions", data.positions_per_pass());
    Report("loaded-per-second", data.positions_per_pass() / loading.Seconds());
    games::SampleBatch batch;
    const Stopwatch drawing;
    for (int step = 0; step < kSteps; ++step) data.Next(kBatchSize, batch);
    Report("drawn-per-second", kSteps * kBatchSize / drawing.Seconds());
  });
}
