#include <cmath>
#include <ctime>

#include "base/stopwatch.h"
#include "base/threads.h"
#include "base/tool.h"
#include "binpack/data_set.h"
#include "binpack/decoder.h"
#include "binpack/training_data.h"

namespace hone::binpack {
namespace {

constexpr std::string_view kUsage =
    R"(Time the binpack decoder and filters on one core, in entries per CPU second, and the training
stream on all threads, in positions per second and per CPU second.

Usage:  binpack_decode [options] IN
 e.g.:  binpack_decode games.binpack
)";

constexpr double kSecondsPerFigure = 0.5;
constexpr double kStreamCpuSeconds = 5;  // For each thread.
constexpr int kBatchSize = 16384;

const ScoreModel kScoreModel = {400, [](double score) { return 1 / (1 + std::exp(-score / 400)); }};

double CpuSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

// Goes round the file for a while. `entries` says how many `decode` has seen.
int64_t EntriesPerSecond(const DataFile& file, FunctionRef<void(const ChunkView&)> decode,
                         FunctionRef<uint64_t()> entries) {
  const double start = CpuSeconds();
  for (size_t i = 0; CpuSeconds() - start < kSecondsPerFigure; ++i)
    file.ReadSegment(i % file.segments(), decode);
  return std::llround(entries() / (CpuSeconds() - start));
}

void TimeDecoder(const std::string& name) {
  uint64_t entries = 0;
  int64_t score_sum = 0;
  const auto decode = [&](const ChunkView& chunk) {
    for (ChunkDecoder decoder(chunk); !decoder.Done();) {
      entries += decoder.DecodeChain([&](const Entry& entry) { score_sum += entry.score; }).entries;
    }
  };
  Report("decode-entries-per-second",
         EntriesPerSecond(DataFile(name), decode, [&] { return entries; }));
  LogVerbose(1, "Sum of the scores: {}", score_sum);
}

void TimeFilter(const std::string& name, const std::string& key, const SelectionOptions& options) {
  const DataSet data({name}, {}, options, kScoreModel);
  GameReader reader(data.filter(0), kFixedDraws, /*explain_all=*/false);
  const auto decode = [&](const ChunkView& chunk) {
    reader.Read(chunk, [](const FilteredGame&) {});
  };
  Report(key + "-entries-per-second",
         EntriesPerSecond(data.file(0), decode, [&] { return reader.verdicts().Total(); }));
  Report(key + "-share-kept", fmt::format("{:.4f}", reader.verdicts().Share(kKept)));
}

void TimeStream(const std::string& name, const std::string& key,
                const TrainingDataOptions& options) {
  Stopwatch stopwatch;
  TrainingData data({name}, options, 0, kScoreModel);
  std::vector<TrainingPosition> batch(kBatchSize);
  Report(key + "-start-up-seconds", fmt::format("{:.3f}", stopwatch.Seconds()));
  stopwatch.Restart();
  const double cpu_start = CpuSeconds();
  double positions = 0;
  for (; CpuSeconds() - cpu_start < kStreamCpuSeconds * ThreadCount(); positions += kBatchSize)
    data.Read(std::ssize(batch), batch);
  Report(key + "-positions-per-second", std::llround(positions / stopwatch.Seconds()));
  Report(key + "-positions-per-cpu-second", std::llround(positions / (CpuSeconds() - cpu_start)));
  data.LogSummary();
}

void Run(Tool& tool) {
  bool stream = true;
  tool.options().Add("stream", &stream, "Also time the training stream");
  const std::string name = tool.Parse(1, 1)[0];
  TimeDecoder(name);
  FilterOptions nnue_pytorch;
  nnue_pytorch.preset = FilterPreset::kNnuePytorch;
  FilterOptions production = nnue_pytorch;
  production.random_fen_skipping = 10;
  production.early_fen_skipping = 18;
  production.soft_early_fen_skipping = 32;
  for (const auto& [key, filter] :
       {std::pair("bullet", FilterOptions()), std::pair("nnue-pytorch", nnue_pytorch),
        std::pair("production", production)}) {
    TrainingDataOptions options;
    options.selection.filter = filter;
    TimeFilter(name, key, options.selection);
    if (stream) TimeStream(name, key, options);
  }
}

}  // namespace
}  // namespace hone::binpack

int main(int argc, char** argv) {
  return hone::RunTool(argc, argv, hone::binpack::kUsage,
                       [](hone::Tool& tool) { hone::binpack::Run(tool); });
}
