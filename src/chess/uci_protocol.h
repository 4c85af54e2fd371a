// The lines of the Universal Chess Interface, apart from any process.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/options.h"

namespace hone::chess {

// From the side to move.
struct UciScore {
  enum Kind { kCentipawns, kMate };

  Kind kind = kCentipawns;
  int value = 0;  // For a mate, moves until it; 0 or less if the mover is the one mated.

  // With a mate counted as more than any number of centipawns.
  int64_t Centipawns() const;
  bool operator==(const UciScore&) const = default;
};

// Follows the `info` lines of one search.
class ScoreTracker {
 public:
  // Ignores lines without a score and variations other than the best.
  void Read(std::string_view line);
  // The last exact score, or failing that the last bound.
  std::optional<UciScore> score() const { return exact_ ? exact_ : bound_; }

 private:
  std::optional<UciScore> exact_;
  std::optional<UciScore> bound_;
};

// A search ends at the first limit that it reaches.
struct SearchLimits {
  void Register(OptionSet& options);
  std::string GoCommand() const;

  std::optional<int> depth;
  std::optional<int64_t> nodes;
  std::optional<int> milliseconds;
};

// The options that an engine offers.
class UciOptionTable {
 public:
  // Takes a line `option name NAME type TYPE ...`.
  void Declare(std::string_view line);
  bool Accepts(std::string_view setting) const;

  // The `setoption` line for NAME=VALUE, or NAME for a button. Engines ignore what they do not
  // understand, so this refuses an unknown name and a value outside the declared range.
  std::string SetCommand(std::string_view setting) const;

 private:
  struct Declared {
    std::string name;
    std::string type;
    std::optional<int64_t> least;
    std::optional<int64_t> most;
    std::vector<std::string> choices;
  };

  static std::string CheckedValue(const Declared& option, std::string_view text);

  std::map<std::string, Declared> options_;  // By their names in lower case.
};

}  // namespace hone::chess
