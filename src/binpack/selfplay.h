// Training data from games that an engine plays against itself.
#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/options.h"
#include "binpack/entry.h"
#include "chess/openings.h"
#include "chess/play.h"
#include "chess/score_units.h"
#include "chess/uci_engine.h"
#include "io/output.h"

namespace hone::binpack {

struct SelfPlayOptions {
  void Register(OptionSet& options);
  // Refuses a command line that cannot work.
  void Check(const OptionSet& options) const;
  // Names that may be files which the run reads.
  std::vector<std::string> InputNames() const;

  chess::EngineOptions engine;
  chess::SearchLimits limits;
  std::optional<double> pawn_units;
  std::optional<int64_t> games;
  std::optional<int64_t> positions;
  std::optional<double> seconds;
  chess::OpeningOptions openings;
  chess::Adjudication adjudication;
};

struct SelfPlaySummary {
  // Such as "white won 12, black won 10, drawn 3; checkmate 22, repetition 3".
  std::string Describe() const;

  int64_t games = 0;
  int64_t positions = 0;
  int64_t white_wins = 0;
  int64_t black_wins = 0;
  std::map<chess::Ending, int64_t> endings;
  double seconds = 0;
  // The signal or the engine's failure that ended the run early. The games written are still good.
  std::exception_ptr interruption;
};

// Runs one engine a thread. Game n depends only on the seed and n, and games are written in that
// order, so a repeatable search gives the same bytes with any number of threads. Throws if the
// output fails or no game was finished; otherwise the caller commits the output. Catches the
// signals of base/signals.h.
SelfPlaySummary SelfPlay(const SelfPlayOptions& options, uint64_t seed, Output& output);

}  // namespace hone::binpack
