// Interleaves binpacks by chunk, without decoding them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/options.h"
#include "io/output.h"

namespace hone::binpack {

enum class WeightUnit { kBytes, kPositions };

struct MergeOptions {
  void Register(OptionSet& options);

  std::vector<double> weights;  // None, or one per input.
  WeightUnit weight_unit = WeightUnit::kBytes;
};

// What one input gave to the output.
struct MergedInput {
  uint64_t bytes = 0;
  double passes = 0;  // At least 1.
  double share = 0;   // In the weight unit.
};

// Spreads each input's chunks evenly over the output, in their own order. Checks the framing of
// all inputs, and the free space, before it writes. The caller commits the output.
std::vector<MergedInput> Merge(const std::vector<std::string>& inputs, const MergeOptions& options,
                               uint64_t seed, Output& output);

}  // namespace hone::binpack
