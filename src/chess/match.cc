#include "chess/match.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <numeric>

#include "base/log.h"
#include "base/progress.h"
#include "base/signals.h"
#include "base/threads.h"

namespace hone::chess {
namespace {

double EloOfShare(double share) {
  share = std::clamp(share, 0.0, 1.0);
  return 400 * std::log10(share / (1 - share));
}

EngineOptions OpponentOf(const MatchOptions& options) {
  EngineOptions opponent = options.engine;
  if (!options.opponent.empty()) opponent.command = options.opponent;
  opponent.settings = options.opponent_settings;
  return opponent;
}

int PlayForHalfPoints(const MatchOptions& options, const Game& opening, UciEngine& engine,
                      UciEngine& opponent, Color color) {
  engine.NewGame();
  opponent.NewGame();
  const PlayedGame game =
      PlayGame(opening, color == kWhite ? engine : opponent, color == kWhite ? opponent : engine,
               options.limits, options.adjudication);
  return !game.winner ? 1 : game.winner == color ? 2 : 0;
}

}  // namespace

void MatchOptions::Register(OptionSet& options) {
  options.Section("Engines");
  engine.Register(options);
  options.Add("opponent", &opponent, "Shell command that starts the opponent; by default --engine");
  options.AddRepeated("opponent-option", &opponent_settings,
                      "NAME=VALUE for the opponent, to which --uci-option does not apply");
  limits.Register(options);
  options.Section("Games");
  options.Add("games", &games, 2, 1e15, "Games to play, two from each opening");
  openings.Register(options);
  options.Section("Adjudication");
  adjudication.Register(options);
}

void MatchOptions::Check(const OptionSet& options) const {
  engine.RequireCommand();
  if (games % 2 != 0) FailUsage("--games: expected an even number, found {}", games);
  adjudication.RefuseInert(options);
}

void MatchScore::AddPair(int first, int second) {
  ++games[first];
  ++games[second];
  ++pairs[first + second];
}

EloEstimate MatchScore::Elo() const {
  const double count = std::accumulate(pairs.begin(), pairs.end(), 0.0);
  double mean = 0;
  for (int points = 0; points <= 4; ++points) mean += pairs[points] * points / 4.0 / count;
  // One imagined pair, half won and half lost, keeps the interval open when all pairs end alike.
  double squares = (mean * mean + (1 - mean) * (1 - mean)) / 2;
  for (int points = 0; points <= 4; ++points) {
    squares += pairs[points] * std::pow(points / 4.0 - mean, 2);
  }
  const double margin = 1.96 * std::sqrt(squares) / count;
  return {EloOfShare(mean), EloOfShare(mean - margin), EloOfShare(mean + margin)};
}

MatchScore PlayMatch(const MatchOptions& options, uint64_t seed) {
  const Openings openings(options.openings, seed);
  const int64_t pairs = options.games / 2;
  if (openings.Repeats(pairs - 1)) {
    Warn("openings repeat, which makes the interval too narrow; see --random-plies");
  }
  CatchStopSignals();
  const auto check_stop = [] { ThrowIfStopped(); };
  MatchScore score;
  Progress progress("games", static_cast<double>(options.games));
  std::mutex mutex;
  std::atomic<int64_t> next_pair = 0;
  ParallelFor(std::min<int64_t>(ThreadCount(), pairs), [&](int64_t) {
    try {
      UciEngine engine(options.engine, check_stop);
      UciEngine opponent(OpponentOf(options), check_stop);
      for (int64_t pair = 0; (pair = next_pair++) < pairs;) {
        opponent.NewGame();
        const Game opening = openings.Draw(pair, opponent, options.limits);
        const int as_white = PlayForHalfPoints(options, opening, engine, opponent, kWhite);
        const int as_black = PlayForHalfPoints(options, opening, engine, opponent, kBlack);
        const std::lock_guard lock(mutex);
        score.AddPair(as_white, as_black);
        const auto [losses, draws, wins] = score.games;
        progress.Update(static_cast<double>(losses + draws + wins),
                        fmt::format("+{} ={} -{}", wins, draws, losses));
      }
    } catch (...) {
      next_pair = pairs;
      throw;
    }
  });
  return score;
}

}  // namespace hone::chess
