// From the scores that an engine prints back to the ones that it computes with, which are what
// binpacks hold and nets predict.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "chess/position.h"
#include "chess/uci_protocol.h"

namespace hone::chess {

// A mate in n plies scores kMateScore - n, as in Stockfish.
inline constexpr int kMateScore = 32000;

class ScoreUnits {
 public:
  // What 100 centipawns are in most public data.
  static constexpr double kUsualPawn = 208;

  explicit ScoreUnits(double pawn) : pawn_{0, 0, 0, pawn} {}
  // For the releases of Stockfish from 10 to 18, by `id name`.
  static std::optional<ScoreUnits> OfRelease(std::string_view engine_name);
  // For any other engine.
  static ScoreUnits Guess(std::string_view engine_name);

  int Convert(UciScore score, const Position& position) const;
  // Such as "100 centipawns are 361 units".
  std::string Describe() const;

 private:
  // From Stockfish 17 on, 100 centipawns are a cubic in the material. Highest power first.
  using Cubic = std::array<double, 4>;

  explicit ScoreUnits(const Cubic& pawn) : pawn_(pawn) {}
  double PawnAt(int material) const;

  Cubic pawn_;
};

}  // namespace hone::chess
