// A game in progress, with the history that the drawing rules need.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chess/notation.h"
#include "chess/position.h"

namespace hone::chess {

enum class Ending {
  kCheckmate,
  kStalemate,
  kRepetition,
  kFiftyMoves,
  kInsufficientMaterial,
  kAdjudicatedWin,
  kAdjudicatedDraw,
  kTooLong,
};

std::string_view EndingName(Ending ending);

class Game {
 public:
  explicit Game(const Fen& start = {Position::Start()});

  const Position& position() const { return positions_.back(); }
  // Plies since the start of a game of chess, as the first position's move number tells.
  int ply() const { return ply_; }

  // The move must be legal.
  void Play(Move move);

  // How the rules end the game here, if they do. A draw that could be claimed is taken.
  std::optional<Ending> FindEnding() const;

  // What follows `position` in UCI. It begins after the last capture or pawn move, which spares
  // the engine replaying the whole game and still shows it every repetition.
  const std::string& uci_position() const { return uci_position_; }

 private:
  void RestartHistory(Position position);

  std::vector<Position> positions_;  // Since the last capture or pawn move.
  std::string uci_position_;
  int ply_;
};

}  // namespace hone::chess
