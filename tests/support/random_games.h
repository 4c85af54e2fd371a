// Games of random legal moves, for tests that need chess data.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/random.h"
#include "binpack/entry.h"
#include "binpack/format.h"

namespace hone::testing {

using Game = std::vector<binpack::Entry>;

// From the start position, for 20 to 160 plies. A score is the mover's lead in material (a pawn is
// 100) plus noise. The game is won by a side that ends well ahead, so there is something to learn.
Game RandomGame(Random& random);

std::vector<binpack::Entry> RandomGames(int games, uint64_t seed);

// Replaces `path`, which may be anything that an Output can open.
void WriteBinpack(const std::string& path, const std::vector<binpack::Entry>& entries,
                  size_t payload_bytes = binpack::kUsualPayloadBytes);

std::vector<binpack::Entry> ReadBinpack(const std::string& path);

}  // namespace hone::testing
