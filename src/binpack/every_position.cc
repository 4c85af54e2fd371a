// ReadEveryPosition() of binpack/training_data.h.

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/error.h"
#include "base/log.h"
#include "base/threads.h"
#include "binpack/data_set.h"
#include "binpack/game_reader.h"
#include "binpack/training_data.h"
#include "binpack/validation_set.h"

namespace hone::binpack {
namespace {

constexpr int kMostSegmentsAtOnce = 16;

struct DecodedSegment {
  size_t file = 0;
  size_t segment = 0;
  std::vector<TrainingPosition> positions;
  VerdictCounts verdicts;
};

// Decodes the games with a hash up to `last_hash`.
void Decode(const DataSet& data, uint64_t last_hash, DecodedSegment& decoded) {
  decoded.positions.clear();
  GameReader reader(data.filter(decoded.file), kFixedDraws);
  data.file(decoded.file).ReadSegment(decoded.segment, [&](const ChunkView& chunk) {
    reader.Read(chunk, [&](const FilteredGame& game) {
      if (game.hash > last_hash) return;
      for (const TrainingPosition& position : game.positions) {
        decoded.positions.push_back(data.Finish(position, decoded.file));
      }
    });
  });
  decoded.verdicts = reader.verdicts();
}

uint64_t LastHash(const DataSet& data, const EvaluationDataOptions& options) {
  if (!options.held_out) return UINT64_MAX;
  const double fraction =
      options.selection.validation_fraction.value_or(kDefaultValidationFraction);
  const uint64_t threshold = HeldOutThreshold(data, fraction);
  if (threshold == 0) Fail("--held-out: training holds nothing out of this data");
  if (std::ldexp(threshold, -64) > fraction) {
    Warn(
        "--held-out: these files are too small for --validation-fraction={:g}, so one game is "
        "taken; if training had other files too, it did not hold that game out",
        fraction);
  }
  return threshold - 1;
}

}  // namespace

void ReadEveryPosition(const std::vector<std::string>& files, const EvaluationDataOptions& options,
                       const ScoreModel& score_model,
                       FunctionRef<void(std::span<const TrainingPosition>)> consume) {
  if (options.selection.validation_fraction && !options.held_out) {
    FailUsage("--validation-fraction has no effect without --held-out");
  }
  const DataSet data(files, {}, options.selection, score_model);
  const uint64_t last_hash = LastHash(data, options);
  for (size_t i = 0; i < data.files(); ++i)
    Log("{}: {}", data.file(i).name(), data.DescribeScale(i));

  size_t file = 0;
  size_t segment = 0;
  std::vector<DecodedSegment> current;
  std::vector<DecodedSegment> next;
  const auto decode_next = [&] {
    next.resize(std::min(ThreadCount(), kMostSegmentsAtOnce));
    size_t count = 0;
    for (; count < next.size() && file < data.files(); ++count) {
      next[count].file = file;
      next[count].segment = segment;
      segment = (segment + 1) % data.file(file).segments();
      if (segment == 0) ++file;
    }
    next.resize(count);
    ParallelFor(count, [&](int64_t i) {
      const bool has_none = options.held_out && !data.CanHoldOutFrom(next[i].file);
      Decode(data, has_none ? 0 : last_hash, next[i]);
    });
  };

  VerdictCounts verdicts;
  BackgroundTask background;
  for (decode_next(); !next.empty(); background.Wait()) {
    std::swap(current, next);
    background.Start(decode_next);
    for (const DecodedSegment& decoded : current) {
      verdicts += decoded.verdicts;
      if (!decoded.positions.empty()) consume(decoded.positions);
    }
  }
  Log("The filters {}", verdicts.Describe());
}

}  // namespace hone::binpack
