// A match between two engines, and the difference in strength that it shows.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/options.h"
#include "chess/openings.h"
#include "chess/play.h"
#include "chess/uci_engine.h"

namespace hone::chess {

struct MatchOptions {
  void Register(OptionSet& options);
  // Refuses a command line that cannot work.
  void Check(const OptionSet& options) const;

  EngineOptions engine;
  std::string opponent;
  std::vector<std::string> opponent_settings;
  SearchLimits limits;
  int64_t games = 400;
  OpeningOptions openings;
  Adjudication adjudication;
};

// Infinite where the share of the points is 0 or 1.
struct EloEstimate {
  double elo;
  double low;  // The ends of the 95% interval.
  double high;
};

// From the engine's side, not the opponent's.
struct MatchScore {
  // The two games of an opening, each in half points: 0, 1 or 2.
  void AddPair(int first, int second);
  // The two games of an opening are not independent, so the pair is the unit of the interval.
  EloEstimate Elo() const;

  std::array<int64_t, 3> games{};  // By half points.
  std::array<int64_t, 5> pairs{};
};

// Plays each opening with both colours, one game at a time on each thread. With a repeatable search
// the score does not depend on the number of threads. Catches the signals of base/signals.h.
MatchScore PlayMatch(const MatchOptions& options, uint64_t seed);

}  // namespace hone::chess
