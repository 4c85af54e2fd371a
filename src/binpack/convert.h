// Converts positions from one format to another, on all threads and in their order.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "binpack/block_decoder.h"
#include "binpack/position_format.h"
#include "io/output.h"

namespace hone {
class OptionSet;
}

namespace hone::binpack {

struct ConvertOptions {
  void Register(OptionSet& options);

  // That of --to, or else of the extension.
  Format Target(const std::string& output) const;

  std::optional<Format> from;
  std::optional<Format> to;
  bool keep_skipped = false;
  std::optional<double> pawn_units;
};

struct ConvertSummary {
  ConvertSummary& operator+=(const ConvertSummary& later);

  uint64_t written = 0;
  // Entries that are dropped for the target's sake.
  uint64_t skipped = 0;
  uint64_t lowest_score = 0;  // -32768, which the other side cannot have the opposite of.
  uint64_t without_move = 0;
  LeftOut left_out;
};

// Logs what it leaves out, and fails if that is everything. Of several errors it reports the first
// in the input. The caller commits the output.
ConvertSummary Convert(const std::string& input, Format target, const ConvertOptions& options,
                       Output& output);

}  // namespace hone::binpack
