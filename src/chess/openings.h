// Where games between engines start.
#pragma once

#include <cstdint>
#include <deque>
#include <string>

#include "base/options.h"
#include "base/random.h"
#include "chess/game.h"
#include "chess/uci_engine.h"

namespace hone::chess {

struct OpeningOptions {
  void Register(OptionSet& options);

  std::string book;
  int random_plies = 8;
  int max_score = 300;  // Centipawns; 0 keeps every opening.
};

// The positions of a file with one FEN or EPD a line, in random order: all of them, or a uniform
// sample of `most`. Skips blank lines and those that start with `#`.
std::deque<Fen> ReadOpeningBook(const std::string& name, Random random, size_t most = 1'000'000);

class Openings {
 public:
  Openings(const OpeningOptions& options, uint64_t seed);

  // The start of game `number`: a book position, then random moves. Consecutive numbers go through
  // the whole book before they repeat it. An opening that has ended, or that `judge` finds
  // lopsided, is drawn again. Any number of threads may call this, each with its own judge.
  Game Draw(uint64_t number, UciEngine& judge, const SearchLimits& limits) const;

  // Whether game `number` must start like an earlier one.
  bool Repeats(uint64_t number) const {
    return options_.random_plies == 0 && number >= book_.size();
  }

 private:
  OpeningOptions options_;
  Random random_;
  std::deque<Fen> book_;
};

}  // namespace hone::chess
