#include "binpack/pgn_entries.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "chess/moves.h"

namespace hone::binpack {
namespace {

int16_t ToScore(double pawns, const chess::ScoreUnits& units, const chess::Position& position) {
  if (std::isinf(pawns)) return pawns > 0 ? chess::kMateScore : -chess::kMateScore;
  const auto centipawns = static_cast<int>(std::lround(100 * std::clamp(pawns, -1e4, 1e4)));
  return static_cast<int16_t>(units.Convert({.value = centipawns}, position));
}

// An engine's own score comes from the search that chose the move, but an analyst's [%eval] is of
// the position after it.
bool EvaluatesNextPosition(std::string_view comment) {
  return comment.find("[%eval") != std::string_view::npos;
}

}  // namespace

std::optional<chess::PgnProblem> AppendPgnEntries(const chess::PgnText& text,
                                                  const chess::ScoreUnits& units,
                                                  std::vector<Entry>& entries) {
  thread_local chess::PgnGame game;
  if (auto problem = chess::ParsePgn(text, chess::PgnDetail::kMainLine, game)) return problem;
  if (!game.result) return chess::PgnProblem{"no result", "", text.first_line};

  const size_t first = entries.size();
  size_t end = first;
  chess::Position position = game.start.position;
  int ply = 2 * (game.start.full_move - 1) + position.side_to_move();
  std::optional<double> carried;
  for (const chess::PgnMove& played : game.moves) {
    const chess::Color mover = position.side_to_move();
    std::optional<double> pawns = std::exchange(carried, std::nullopt);
    if (const std::optional<double> found = chess::FindEvaluation(played.comment, mover)) {
      EvaluatesNextPosition(played.comment) ? carried = -* found : pawns = found;
    }
    const bool fits = !played.move.IsNone() &&
                      !(game.is_chess960 && played.move.kind == chess::MoveKind::kCastling);
    if (fits && (pawns || end > first)) {
      entries.push_back(
          {position, played.move, pawns ? ToScore(*pawns, units, position) : int16_t{kSkippedScore},
           static_cast<int8_t>(mover == chess::kWhite ? *game.result : -*game.result), ply});
      if (pawns) end = entries.size();
    }
    position = chess::AfterMoveOrPass(position, played.move);
    ++ply;
  }
  entries.resize(end);
  if (end == first) return chess::PgnProblem{"no evaluations", "", text.first_line};
  return std::nullopt;
}

}  // namespace hone::binpack
