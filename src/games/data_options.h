#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/options.h"

namespace hone::games {

inline constexpr double kDefaultValidationFraction = 0.01;

// How PGN becomes training games.
struct PgnOptions {
  void Register(OptionSet& options);

  int min_elo = 0;
  // An evaluation of e pawns is a search value of tanh(e / eval_scale).
  double eval_scale = 2;
};

// Games [first, end), numbered in the order of the files.
struct GameRange {
  int64_t first = 0;
  int64_t end = 0;

  bool operator==(const GameRange&) const = default;
};

// The games to sample from grow in number with the step, and then slide.
struct WindowOptions {
  void Register(OptionSet& options);

  bool enabled() const { return total_games > 0; }
  // Steps count from 0. Needs `steps`.
  GameRange At(int64_t step) const;

  int64_t total_games = 0;
  std::optional<int64_t> size;
  std::optional<int64_t> steps;
  std::optional<int64_t> interval;
};

struct TrainingDataOptions {
  void Register(OptionSet& options);

  PgnOptions pgn;
  WindowOptions window;
  std::optional<double> validation_fraction;
  std::vector<std::string> validation_data;
  int64_t validation_size = 20'000;
};

struct EvaluationDataOptions {
  void Register(OptionSet& options);

  PgnOptions pgn;
  std::optional<double> validation_fraction;
  bool held_out = false;
};

}  // namespace hone::games
