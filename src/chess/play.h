// One game between two engines, or between one engine and itself.
#pragma once

#include <optional>
#include <vector>

#include "base/options.h"
#include "chess/game.h"
#include "chess/uci_engine.h"

namespace hone::chess {

// Scores are centipawns as the engines print them.
struct Adjudication {
  void Register(OptionSet& options);
  // Refuses those of the registered options that a 0 has switched off.
  void RefuseInert(const OptionSet& options) const;

  int resign_score = 1000;
  int resign_plies = 4;
  int draw_score = 0;
  int draw_plies = 8;
  int draw_from_ply = 80;
  int max_plies = 400;
};

struct PlayedMove {
  Position position;  // Before the move.
  Move move;
  std::optional<UciScore> score;
};

struct PlayedGame {
  int first_ply = 0;
  std::vector<PlayedMove> moves;
  Ending ending = Ending::kTooLong;
  std::optional<Color> winner;
};

// Plays on from `game` to its end. The caller tells the engines of a new game first.
PlayedGame PlayGame(Game game, UciEngine& white, UciEngine& black, const SearchLimits& limits,
                    const Adjudication& adjudication);

}  // namespace hone::chess
