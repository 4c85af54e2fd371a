// Entries from a game whose comments hold an engine's evaluations.
#pragma once

#include <optional>
#include <vector>

#include "binpack/entry.h"
#include "chess/pgn.h"
#include "chess/score_units.h"

namespace hone::binpack {

// Appends the main line from its first evaluated position to its last. One between them that has
// no evaluation is scored 32002. Passes, and the castlings of Chess960, are left out.
std::optional<chess::PgnProblem> AppendPgnEntries(const chess::PgnText& text,
                                                  const chess::ScoreUnits& units,
                                                  std::vector<Entry>& entries);

}  // namespace hone::binpack
