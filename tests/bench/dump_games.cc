#include "base/tool.h"
#include "games/training_data.h"
#include "io/output.h"

namespace {

constexpr std::string_view kUsage = R"(
Writes the trainer's batches to standard output, for the PyTorch twin. Each is the number of its
positions and of its policy entries as int64, and then the three arrays of a SampleBatch.

Usage:   dump_games [options] GAMES...
Example: dump_games --steps=10 chunks >batches.raw
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    int64_t batch_size = 512;
    int64_t steps = 1;
    bool held_out = false;
    tool.options().Add("batch-size", &batch_size, 1, 1e6, "Positions in a batch");
    tool.options().Add("steps", &steps, 1, 1e12, "Batches to write");
    tool.options().Add("held-out", &held_out, "Write all the held-out positions instead");
    const std::vector<std::string> files = tool.Parse(1, Tool::kAny);

    Output output("-", IfExists::kReplace);
    const auto write_items = [&](const auto& items) {
      output.Write(items.data(), std::span(items).size_bytes());
    };
    const auto write = [&](const games::SampleBatch& batch) {
      write_items(std::vector<int64_t>{std::ssize(batch.planes), std::ssize(batch.policy)});
      write_items(batch.planes);
      write_items(batch.targets);
      write_items(batch.policy);
    };
    if (held_out) {
      tool.options().Refuse({"steps"}, "with --held-out");
      games::ReadEveryPosition(files, {{}, {}, held_out}, batch_size, write);
    } else {
      games::TrainingData data(files, {}, tool.seed());
      games::SampleBatch batch;
      for (int64_t step = 0; step < steps; ++step) {
        data.Next(batch_size, batch);
        write(batch);
      }
    }
    output.Commit();
  });
}
