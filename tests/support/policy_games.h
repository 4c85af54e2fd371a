// Games of random legal moves for policy networks, and chunks of them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "games/game.h"

namespace hone::testing {

// Games first ... first + count - 1 of an endless series, of 10 to 10 + `spread` plies. Searched
// games give every legal move a share, and most positions a search value.
std::vector<games::Game> PolicyGames(int first, int count, bool searched, int spread = 20);

void WriteChunk(const std::string& path, std::span<const games::Game> games);

}  // namespace hone::testing
