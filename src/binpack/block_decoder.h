// Decodes a block of any format into entries whose moves are legal, or none.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "binpack/entry.h"
#include "binpack/input_blocks.h"
#include "chess/score_units.h"

namespace hone::binpack {

// What the input holds that gives no entry.
struct LeftOut {
  struct Games {
    uint64_t count = 0;
    std::string first;  // Its line, and what is wrong.
  };

  // `later` must come from further on in the input.
  LeftOut& operator+=(const LeftOut& later);

  uint64_t chess960_castlings = 0;
  std::map<std::string_view, Games> games;  // Of PGN, by chess::PgnProblem::kind.
};

// The consumer may change the entries.
using EntryConsumer = FunctionRef<void(std::span<Entry>)>;

// Hands over the entries in order, about as many at a time as stay in the cache. `units` are for
// the evaluations of PGN.
LeftOut DecodeBlock(const InputBlock& block, const chess::ScoreUnits& units, EntryConsumer consume);

}  // namespace hone::binpack
