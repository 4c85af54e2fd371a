#include "games/data_options.h"

#include <algorithm>

namespace hone::games {
namespace {

constexpr int64_t kDefaultWindowSize = 1'000'000;
constexpr int64_t kDefaultWindowInterval = 10'000;
constexpr double kMost = 1e12;

void AddValidationFraction(OptionSet& options, std::optional<double>* fraction) {
  options.Add("validation-fraction", fraction, 0, 0.9,
              fmt::format("The share of games held out of training. Default: {}, or the games in "
                          "the data's `validation` folder",
                          kDefaultValidationFraction));
}

}  // namespace

void PgnOptions::Register(OptionSet& options) {
  options.Add("min-elo", &min_elo, 0, 1e4,
              "Skip a PGN game unless WhiteElo and BlackElo are both at least this");
  options.Add("eval-scale", &eval_scale, 0.01, 1000,
              "An evaluation of e pawns in a PGN is a search value of tanh(e / this)");
}

void WindowOptions::Register(OptionSet& options) {
  options.Add("window-total-games", &total_games, 0, kMost,
              "Sample from a window of games whose end moves steadily to this one; 0 samples all");
  options.Add("window-size", &size, 1, kMost,
              fmt::format("The most games in the window. Default: {}", kDefaultWindowSize));
  options.Add("window-steps", &steps, 1, kMost,
              "The step at which the window reaches its last game. Default: the run's last");
  options.Add(
      "window-interval", &interval, 1, kMost,
      fmt::format("Steps between moves of the window. Default: {}", kDefaultWindowInterval));
}

GameRange WindowOptions::At(int64_t step) const {
  const int64_t every = interval.value_or(kDefaultWindowInterval);
  const __int128_t interval_end = std::min((step / every + 1) * every, *steps);
  const int64_t end = std::max<int64_t>(1, interval_end * total_games / *steps);
  return {std::max<int64_t>(0, end - size.value_or(kDefaultWindowSize)), end};
}

void TrainingDataOptions::Register(OptionSet& options) {
  options.Section("Data");
  options.AddRepeated("validation-data", &validation_data,
                      "Games to validate on, instead of holding some out");
  AddValidationFraction(options, &validation_fraction);
  options.Add("validation-size", &validation_size, 1, 1e9, "The most positions to validate on");
  pgn.Register(options);
  window.Register(options);
}

void EvaluationDataOptions::Register(OptionSet& options) {
  options.Section("Data");
  options.Add("held-out", &held_out, "Use only the games that training on these files holds out");
  AddValidationFraction(options, &validation_fraction);
  pgn.Register(options);
}

}  // namespace hone::games
