#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "games/data_options.h"

namespace hone::games {

struct ConvertOptions {
  void Register(OptionSet& options);

  PgnOptions pgn;
  int games_per_chunk = 2000;
  double validation_fraction = 0;
  bool overwrite = false;
};

struct GameCounts {
  int64_t games = 0;
  int64_t positions = 0;
};

struct Converted {
  GameCounts training;
  GameCounts validation;
  int64_t skipped = 0;
};

// Writes the games of `inputs` to chunks in `folder`, in order. If none is left for training, it
// writes nothing.
Converted ConvertGames(const std::vector<std::string>& inputs, const std::string& folder,
                       const ConvertOptions& options);

}  // namespace hone::games
