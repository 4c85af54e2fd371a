#pragma once

#include <string_view>

#include "games/planes.h"

namespace hone::policy {

// A FEN, `startpos` or neither, and then moves in UCI or SAN. It also takes UCI's words `position`,
// `fen` and `moves`, PGN's move numbers and result, and the operations of an EPD line.
games::History ParsePositionLine(std::string_view line);

}  // namespace hone::policy
