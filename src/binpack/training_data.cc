#include "binpack/training_data.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "base/error.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/stopwatch.h"
#include "base/threads.h"
#include "binpack/position_stream.h"

namespace hone::binpack {
namespace {

// Beside a block as it was decoded, two slices are in memory: one being read, and the next.
constexpr int kSlicesToSaveMemory = 16;

void CheckOptions(const TrainingDataOptions& options, size_t files) {
  const std::vector<double>& weights = options.weights;
  if (!weights.empty() && weights.size() != files) {
    FailUsage("--data-weights: expected one weight for each of the {} files, found {}", files,
              weights.size());
  }
  if (!weights.empty() && (std::ranges::min(weights) < 0 || std::ranges::max(weights) == 0)) {
    FailUsage("--data-weights: expected no negative weight and a positive one, found {}",
              FormatValue(weights));
  }
  if (!options.validation_data.empty() && options.selection.validation_fraction) {
    FailUsage("--validation-fraction has no effect with --validation-data");
  }
  if (options.selection.validation_fraction == 0 &&
      options.validation_size != TrainingDataOptions().validation_size) {
    FailUsage("--validation-size has no effect with --validation-fraction=0");
  }
}

double PositionsPerPass(std::span<const BlockPlan::Source> sources) {
  double positions = 0;
  for (const BlockPlan::Source& source : sources)
    positions += source.rate > 0 ? source.positions : 0;
  return positions;
}

std::vector<BlockPlan::Source> Mix(const DataSet& data, const ValidationSet& validation,
                                   const std::vector<double>& weights) {
  std::vector<BlockPlan::Source> sources;
  for (size_t i = 0; i < data.training_files(); ++i) {
    const bool unused = !weights.empty() && weights[i] == 0;
    sources.push_back({&data.file(i), validation.TrainingPositions(i), unused ? 0.0 : 1.0});
  }
  const double positions = PositionsPerPass(sources);
  const double total_weight = std::reduce(weights.begin(), weights.end());
  for (size_t i = 0; i < sources.size(); ++i) {
    BlockPlan::Source& source = sources[i];
    if (source.rate == 0) continue;
    if (source.positions == 0) {
      const std::string problem = data.file(i).name() +
                                  ": nothing is left to train on, because every position read from "
                                  "it is kept for validation";
      if (positions == 0 || !weights.empty()) Fail("{}", problem);
      Warn("{}", problem);
    }
    if (!weights.empty()) source.rate = weights[i] / total_weight * positions / source.positions;
  }
  return sources;
}

// Counts are summed, and the time is the mean.
PositionStream::Tally OfAllRanks(PositionStream::Tally tally, Ranks& ranks) {
  const auto sum = [&](auto&& numbers) {
    std::vector<double> sums(numbers.begin(), numbers.end());
    ranks.Sum(sums);
    std::ranges::copy(sums, numbers.begin());
  };
  sum(tally.read_by_file);
  sum(tally.verdicts.of);
  sum(std::span(&tally.verdicts.unexplained, 1));
  sum(std::span(&tally.seconds_waited, 1));
  tally.seconds_waited /= ranks.size();
  return tally;
}

}  // namespace

struct TrainingData::State {
  State(const std::vector<std::string>& files, const TrainingDataOptions& options, uint64_t seed,
        const ScoreModel& model, const Readers& readers)
      : ranks(readers.ranks),
        data(files, options.validation_data, options.selection, model, ranks),
        validation(data, options.selection.validation_fraction.value_or(kDefaultValidationFraction),
                   options.validation_size, options.weights),
        sources(Mix(data, validation, options.weights)),
        maker(data, validation, BlockPlan(sources, options.shuffle_size, seed), seed,
              readers.short_of_memory ? kSlicesToSaveMemory : 1),
        stream(maker, files.size(), readers) {}

  Ranks& ranks;
  DataSet data;
  ValidationSet validation;
  std::vector<BlockPlan::Source> sources;
  BlockMaker maker;
  PositionStream stream;
  Stopwatch since_opened;
};

TrainingData::TrainingData(const std::vector<std::string>& files,
                           const TrainingDataOptions& options, uint64_t seed,
                           const ScoreModel& score_model, const Readers& readers) {
  CheckOptions(options, files.size());
  state_ = std::make_unique<State>(files, options, seed, score_model, readers);
  const DataSet& data = state_->data;
  for (size_t i = 0; i < data.files(); ++i) {
    const VerdictCounts& verdicts = data.sample(i).verdicts;
    Log("{}: about {} entries, {:.3g}% kept, {}", data.file(i).name(),
        FormatCount(verdicts.Total() / data.sample(i).coverage),
        100.0 * verdicts.of[kKept] / verdicts.Total(), data.DescribeScale(i));
  }
}

TrainingData::~TrainingData() = default;

int64_t TrainingData::Read(int64_t batch, std::span<TrainingPosition> room) {
  return state_->stream.Read(batch, room);
}

const std::vector<TrainingPosition>& TrainingData::validation() const {
  return state_->validation.positions();
}

int64_t TrainingData::positions_per_pass() const {
  return std::llround(PositionsPerPass(state_->sources));
}

DataCursor TrainingData::cursor() const { return state_->stream.cursor(); }

void TrainingData::Seek(DataCursor cursor) { state_->stream.Seek(cursor); }

uint64_t TrainingData::Fingerprint() const {
  const DataSet& data = state_->data;
  std::vector<uint64_t> hashes(data.files());
  const uint64_t budget = std::max<uint64_t>((256 << 20) / hashes.size(), 1 << 20);
  ParallelFor(std::ssize(hashes), [&](int64_t i) { hashes[i] = data.file(i).Fingerprint(budget); });
  return HashBytes(hashes.data(), hashes.size() * sizeof(uint64_t), data.training_files());
}

void TrainingData::LogSummary() const {
  const auto [read, verdicts, seconds_waited] = OfAllRanks(state_->stream.tally(), state_->ranks);
  const int64_t total = std::reduce(read.begin(), read.end());
  if (total == 0) return;
  for (size_t i = 0; i < read.size(); ++i) {
    Log("{}: share {:.1f}%, {} positions, {:.3g} passes, {}", state_->data.file(i).name(),
        100.0 * read[i] / total, read[i], read[i] / std::max(1.0, state_->sources[i].positions),
        state_->data.DescribeScale(i));
  }
  Log("The filters {}", verdicts.Describe());
  Log("Spent {:.2f} seconds waiting for data, {:.1f}% of the time", seconds_waited,
      100 * seconds_waited / state_->since_opened.Seconds());
}

}  // namespace hone::binpack
