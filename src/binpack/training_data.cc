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
#include "binpack/block_maker.h"

namespace hone::binpack {
namespace {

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

}  // namespace

struct TrainingData::State {
  State(const std::vector<std::string>& files, const TrainingDataOptions& options, uint64_t seed,
        const ScoreModel& model)
      : data(files, options.validation_data, options.selection, model),
        validation(data, options.selection.validation_fraction.value_or(kDefaultValidationFraction),
                   options.validation_size, options.weights),
        sources(Mix(data, validation, options.weights)),
        maker(data, validation, BlockPlan(sources, options.shuffle_size, seed), seed),
        read_by_file(files.size()) {}

  void Prefetch() {
    background->Start([this] { maker.MakeNext(next); });
  }

  // Moves on to the block that holds the position at the cursor.
  void Advance() {
    do {
      CountRead(read_by_file);
      const Stopwatch wait;
      background->Wait();
      seconds_waited += wait.Seconds();
      std::swap(current, next);
      Prefetch();
      verdicts += current.verdicts;
      if (current.number != cursor.block) cursor = {current.number, 0};
      first_read =
          std::min<size_t>(cursor.position - current.first_position, current.positions.size());
      first_unread = first_read;
    } while (first_unread == current.positions.size());
  }

  // Adds what has been read of the current block.
  void CountRead(std::vector<uint64_t>& by_file) const {
    const auto read = current.positions.subspan(first_read, first_unread - first_read);
    if (!read.empty() && read.size() == current.positions.size()) {
      for (size_t file = 0; file < by_file.size(); ++file)
        by_file[file] += current.positions_by_file[file];
    } else {
      for (const TrainingPosition& position : read) ++by_file[position.file];
    }
  }

  DataSet data;
  ValidationSet validation;
  std::vector<BlockPlan::Source> sources;
  BlockMaker maker;

  DataCursor cursor;
  Block current;
  size_t first_read = 0;  // In `current`; above 0 only after a seek.
  size_t first_unread = 0;
  Block next;

  std::vector<uint64_t> read_by_file;
  VerdictCounts verdicts;
  Stopwatch since_opened;
  double seconds_waited = 0;

  std::optional<BackgroundTask> background;  // Last, so that it stops before the rest goes.
};

TrainingData::TrainingData(const std::vector<std::string>& files,
                           const TrainingDataOptions& options, uint64_t seed,
                           const ScoreModel& score_model) {
  CheckOptions(options, files.size());
  state_ = std::make_unique<State>(files, options, seed, score_model);
  const DataSet& data = state_->data;
  for (size_t i = 0; i < data.files(); ++i) {
    const VerdictCounts& verdicts = data.sample(i).verdicts;
    Log("{}: about {} entries, {:.3g}% kept, {}", data.file(i).name(),
        FormatCount(verdicts.Total() / data.sample(i).coverage),
        100.0 * verdicts.of[kKept] / verdicts.Total(), data.DescribeScale(i));
  }
  Seek({});
}

TrainingData::~TrainingData() = default;

void TrainingData::Read(std::span<TrainingPosition> positions) {
  State& state = *state_;
  while (!positions.empty()) {
    if (state.first_unread == state.current.positions.size()) state.Advance();
    const auto unread = state.current.positions.subspan(state.first_unread);
    const size_t count = std::min(positions.size(), unread.size());
    std::copy_n(unread.begin(), count, positions.begin());
    positions = positions.subspan(count);
    state.first_unread += count;
    state.cursor.position += count;
  }
}

const std::vector<TrainingPosition>& TrainingData::validation() const {
  return state_->validation.positions();
}

int64_t TrainingData::positions_per_pass() const {
  return std::llround(PositionsPerPass(state_->sources));
}

DataCursor TrainingData::cursor() const { return state_->cursor; }

void TrainingData::Seek(DataCursor cursor) {
  State& state = *state_;
  if (state.background && cursor == state.cursor) return;
  state.background.emplace();
  state.CountRead(state.read_by_file);
  state.current.positions = {};
  state.first_read = state.first_unread = 0;
  state.cursor = cursor;
  state.maker.StartAt(cursor.block);
  state.Prefetch();
}

uint64_t TrainingData::Fingerprint() const {
  const DataSet& data = state_->data;
  std::vector<uint64_t> hashes(data.files());
  const uint64_t budget = std::max<uint64_t>((256 << 20) / hashes.size(), 1 << 20);
  ParallelFor(std::ssize(hashes), [&](int64_t i) { hashes[i] = data.file(i).Fingerprint(budget); });
  return HashBytes(hashes.data(), hashes.size() * sizeof(uint64_t), data.training_files());
}

void TrainingData::LogSummary() const {
  std::vector<uint64_t> read = state_->read_by_file;
  state_->CountRead(read);
  const uint64_t total = std::reduce(read.begin(), read.end());
  if (total == 0) return;
  for (size_t i = 0; i < read.size(); ++i) {
    Log("{}: share {:.1f}%, {} positions, {:.3g} passes, {}", state_->data.file(i).name(),
        100.0 * read[i] / total, read[i], read[i] / std::max(1.0, state_->sources[i].positions),
        state_->data.DescribeScale(i));
  }
  Log("The filters {}", state_->verdicts.Describe());
  Log("Spent {:.2f} seconds waiting for data, {:.1f}% of the time", state_->seconds_waited,
      100 * state_->seconds_waited / state_->since_opened.Seconds());
}

}  // namespace hone::binpack
