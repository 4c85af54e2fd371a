#include "binpack/merge.h"

#include <algorithm>
#include <functional>
#include <queue>

#include "base/log.h"
#include "base/progress.h"
#include "base/random.h"
#include "binpack/chain_files.h"
#include "binpack/merge_inputs.h"
#include "io/reread_file.h"

namespace hone::binpack {
namespace {

constexpr double kLargestOutput = 0x1p62;
constexpr double kNoticeableShareError = 0.02;

// One input's way through the output.
struct Lane {
  double units_per_byte = 1;
  double quota = 0;  // In bytes.
  uint64_t written = 0;
  ChunkLocation next;
};

void CheckWeights(const MergeOptions& options, size_t inputs) {
  if (!options.weights.empty() && options.weights.size() != inputs) {
    FailUsage("--weights: expected one for each of the {} inputs, found {}", inputs,
              options.weights.size());
  }
  for (const double weight : options.weights) {
    if (weight <= 0) FailUsage("--weights: expected numbers above 0, found {}", weight);
  }
}

// With weights, the input that is largest for its weight is read once and the others repeat.
std::vector<Lane> PlanLanes(MergeInputs& inputs, const MergeOptions& options) {
  std::vector<Lane> lanes(inputs.count());
  for (size_t i = 0; i < lanes.size(); ++i) {
    lanes[i].quota = inputs.bytes(i);
    if (options.weight_unit == WeightUnit::kPositions) {
      lanes[i].units_per_byte = inputs.EstimatePositionsPerByte(i);
    }
  }
  double units_per_weight = 0;
  for (size_t i = 0; i < options.weights.size(); ++i) {
    units_per_weight =
        std::max(units_per_weight, lanes[i].quota * lanes[i].units_per_byte / options.weights[i]);
  }
  for (size_t i = 0; i < options.weights.size(); ++i) {
    lanes[i].quota = units_per_weight * options.weights[i] / lanes[i].units_per_byte;
  }
  return lanes;
}

// A lane's quota is stretched over the time from 0 to 1, and each chunk is due at a random moment
// of its own part of that. So all inputs end together, and those of one chunk do not bunch up.
void Interleave(MergeInputs& inputs, std::vector<Lane>& lanes, Random random, Progress& progress,
                Output& output) {
  using Turn = std::pair<double, size_t>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
  const auto schedule = [&](size_t input) {
    Lane& lane = lanes[input];
    lane.next = inputs.ChunkAt(input, lane.written % inputs.bytes(input));
    const bool nearest_to_quota = lane.written + lane.next.size / 2.0 > lane.quota;
    if (lane.written >= inputs.bytes(input) && nearest_to_quota) return;
    turns.emplace((lane.written + random.Uniform() * lane.next.size) / lane.quota, input);
  };
  for (size_t input = 0; input < lanes.size(); ++input) schedule(input);
  while (!turns.empty()) {
    const size_t input = turns.top().second;
    turns.pop();
    inputs.CopyChunk(input, lanes[input].next, output);
    lanes[input].written += lanes[input].next.size;
    progress.Update(static_cast<double>(output.offset()));
    schedule(input);
  }
}

std::vector<MergedInput> Summarize(const MergeInputs& inputs, const std::vector<Lane>& lanes) {
  double written_units = 0;
  double wanted_units = 0;
  for (const Lane& lane : lanes) {
    written_units += lane.written * lane.units_per_byte;
    wanted_units += lane.quota * lane.units_per_byte;
  }
  std::vector<MergedInput> merged;
  double worst_error = 0;
  for (const Lane& lane : lanes) {
    const double share = lane.written * lane.units_per_byte / written_units;
    const double wanted = lane.quota * lane.units_per_byte / wanted_units;
    worst_error = std::max(worst_error, std::abs(share - wanted));
    const double passes = static_cast<double>(lane.written) / inputs.bytes(merged.size());
    merged.push_back({lane.written, passes, share});
  }
  if (worst_error > kNoticeableShareError) {
    Warn("a share misses its weight by {:.1f} points, because only whole chunks are copied",
         100 * worst_error);
  }
  return merged;
}

}  // namespace

void MergeOptions::Register(OptionSet& options) {
  options.Add("weights", &weights,
              "Each input's share of the output, such as 3:1. Inputs repeat until every entry "
              "has appeared. Without weights every entry appears exactly once");
  options.AddChoice("weight-unit", &weight_unit,
                    {{"bytes", WeightUnit::kBytes}, {"positions", WeightUnit::kPositions}},
                    "What shares are measured in. Positions are estimated by decoding about a "
                    "megabyte of each input");
}

std::vector<MergedInput> Merge(const std::vector<std::string>& inputs, const MergeOptions& options,
                               uint64_t seed, Output& output) {
  RequireNameFor(Format::kBinpack, output);
  CheckWeights(options, inputs.size());
  const std::vector<FileStamp> stamps(inputs.begin(), inputs.end());
  MergeInputs sources(inputs, output.ScratchFolder());
  std::vector<Lane> lanes = PlanLanes(sources, options);
  double total_bytes = 0;
  for (const Lane& lane : lanes) total_bytes += lane.quota;
  if (total_bytes > kLargestOutput) {
    Fail("these weights ask for {:.3g} bytes of output, which no disk holds", total_bytes);
  }
  output.Reserve(static_cast<uint64_t>(total_bytes));
  Progress progress("bytes", total_bytes);
  Interleave(sources, lanes, Random(seed, "merge"), progress, output);
  for (const FileStamp& stamp : stamps) stamp.RequireUnchanged();
  return Summarize(sources, lanes);
}

}  // namespace hone::binpack
