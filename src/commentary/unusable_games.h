#pragma once

#include "base/log.h"
#include "chess/pgn.h"

namespace hone::commentary {

// Counts games that cannot be parsed, and names the first few.
class UnusableGames {
 public:
  // `fate` ends the sentence "The game is ...".
  explicit UnusableGames(std::string_view fate) : fate_(fate) {}

  void Add(const std::string& file, const chess::PgnProblem& problem) {
    if (++count_ > kMostNamed && Verbosity() < 1) return;
    Warn("{}, line {}: {}: {}. The game is {}{}", file, problem.line, problem.kind, problem.detail,
         fate_, count_ == kMostNamed ? "; --verbose=1 names any further ones" : "");
  }

  int64_t count() const { return count_; }

 private:
  static constexpr int kMostNamed = 10;

  std::string_view fate_;
  int64_t count_ = 0;
};

}  // namespace hone::commentary
