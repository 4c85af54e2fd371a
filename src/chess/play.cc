#include "chess/play.h"

#include <algorithm>
#include <cstdlib>
#include <span>

namespace hone::chess {
namespace {

// Whether each of the last `plies` moves has a score, and `test` accepts it as seen by `side`.
template <class Test>
bool LastScoresAll(std::span<const PlayedMove> moves, size_t plies, Color side, const Test& test) {
  if (plies == 0 || moves.size() < plies) return false;
  return std::ranges::all_of(moves.last(plies), [&](const PlayedMove& move) {
    const int sign = move.position.side_to_move() == side ? 1 : -1;
    return move.score && test(sign * move.score->Centipawns());
  });
}

// Whether the game is over, in which case it sets the ending and the winner.
bool Conclude(const Game& game, const Adjudication& rules, PlayedGame& played) {
  const auto end = [&](Ending ending, std::optional<Color> winner = std::nullopt) {
    played.ending = ending;
    played.winner = winner;
    return true;
  };
  if (const std::optional<Ending> ending = game.FindEnding()) {
    const Color last_mover = Opponent(game.position().side_to_move());
    return ending == Ending::kCheckmate ? end(*ending, last_mover) : end(*ending);
  }
  const auto is_winning = [&](int64_t score) { return score >= rules.resign_score; };
  for (const Color side : {kWhite, kBlack}) {
    if (LastScoresAll(played.moves, rules.resign_plies, side, is_winning)) {
      return end(Ending::kAdjudicatedWin, side);
    }
  }
  const auto is_level = [&](int64_t score) { return std::abs(score) <= rules.draw_score; };
  if (game.ply() >= rules.draw_from_ply &&
      LastScoresAll(played.moves, rules.draw_plies, kWhite, is_level)) {
    return end(Ending::kAdjudicatedDraw);
  }
  return std::ssize(played.moves) >= rules.max_plies && end(Ending::kTooLong);
}

}  // namespace

void Adjudication::Register(OptionSet& options) {
  options.Add("resign-score", &resign_score, 1, 1e6,
              "A side wins once it leads by this many centipawns, or has a mate, ...");
  options.Add("resign-plies", &resign_plies, 0, 1e4, "... for this many plies; 0 never resigns");
  options.Add("draw-score", &draw_score, 0, 1e6,
              "A game is drawn once scores stay within this many centipawns of 0 ...");
  options.Add("draw-plies", &draw_plies, 0, 1e4, "... for this many plies; 0 never agrees a draw");
  options.Add("draw-from-ply", &draw_from_ply, 0, 1e4, "... but not before this ply");
  options.Add("max-plies", &max_plies, 1, 2e4, "A game is drawn after this many searched plies");
}

void Adjudication::RefuseInert(const OptionSet& options) const {
  if (resign_plies == 0) options.Refuse({"resign-score"}, "with --resign-plies=0");
  if (draw_plies == 0) options.Refuse({"draw-score", "draw-from-ply"}, "with --draw-plies=0");
}

PlayedGame PlayGame(Game game, UciEngine& white, UciEngine& black, const SearchLimits& limits,
                    const Adjudication& adjudication) {
  PlayedGame played;
  played.first_ply = game.ply();
  while (!Conclude(game, adjudication, played)) {
    UciEngine& mover = game.position().side_to_move() == kWhite ? white : black;
    const SearchResult result = mover.Search(game, limits);
    played.moves.push_back({game.position(), result.move, result.score});
    game.Play(result.move);
  }
  return played;
}

}  // namespace hone::chess
