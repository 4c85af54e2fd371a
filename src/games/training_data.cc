#include "games/training_data.h"

#include <algorithm>
#include <unordered_set>

#include "base/hash.h"
#include "base/log.h"
#include "base/option_values.h"
#include "base/parse_count.h"
#include "games/game_files.h"
#include "games/game_series.h"
#include "games/permutation.h"

namespace hone::games {
namespace {

using GameList = std::vector<const StoredGame*>;

// Holds out at least one of the games, and never all.
uint64_t ThresholdFor(const GameList& games, std::optional<double> fraction) {
  const auto [lowest, highest] = std::ranges::minmax(games, {}, &StoredGame::hash);
  if (fraction == 0 || lowest->hash == highest->hash) return 0;
  return std::clamp(HeldOutThreshold(fraction.value_or(kDefaultValidationFraction)),
                    lowest->hash + 1, highest->hash);
}

std::string Fingerprint(const GameSeries& series) {
  const GameList games = series.Games();
  uint64_t hash = 0;
  for (const StoredGame* game : games) {
    hash = HashBytes(&game->content_hash, sizeof game->content_hash, hash);
  }
  return fmt::format("{} games ({:016x})", games.size(), hash);
}

void CheckOptions(TrainingDataOptions& options, int64_t run_steps) {
  if (!options.validation_data.empty() && options.validation_fraction) {
    FailUsage("--validation-fraction has no effect with --validation-data");
  }
  WindowOptions& window = options.window;
  if (!window.enabled()) {
    if (!window.size && !window.steps && !window.interval) return;
    FailUsage("--window-size, --window-steps and --window-interval need --window-total-games");
  }
  if (!window.steps && run_steps <= 0) FailUsage("--window-total-games needs --window-steps");
  window.steps = window.steps.value_or(run_steps);
}

}  // namespace

class TrainingData::State {
 public:
  State(const std::vector<std::string>& files, TrainingDataOptions given, uint64_t seed,
        int64_t run_steps)
      : options(std::move(given)),
        random(seed, "policy samples"),
        series(files, options.pgn),
        training(series.store()),
        validation(series.store()) {
    CheckOptions(options, run_steps);
    if (options.validation_data.empty() && !options.validation_fraction) {
      options.validation_data = ValidationFolders(files);
      validation_may_grow = options.window.enabled();
    }
    if (!options.validation_data.empty()) LoadValidationFiles();
    if (options.window.enabled()) range = options.window.At(0);
    options.window.enabled() ? series.Load(range) : series.LoadAll();

    const GameList games = series.Games();
    if (!validation_files) threshold_ = ThresholdFor(games, options.validation_fraction);
    for (const StoredGame* game : games) {
      has_search_values |= game->has_search_values();
      if (options.window.enabled() && game->hash < threshold_) first_held_out_.push_back(*game);
    }
    Divide();
    positions_per_pass = training.size();
  }

  void MoveWindow(int64_t step) {
    window_step = step;
    if (!options.window.enabled() || options.window.At(step) == range) return;
    range = options.window.At(step);
    series.Load(range);
    Divide();
  }

  TrainingDataOptions options;
  Random random;
  GameSeries series;
  std::optional<GameSeries> validation_files;
  bool validation_may_grow = false;
  GameRange range;
  PositionList training;
  PositionList validation;
  int64_t positions_per_pass = 0;
  bool has_search_values = false;
  int64_t steps_taken = 0;
  int64_t positions_taken = 0;
  // The first step of the last batch.
  int64_t window_step = 0;

 private:
  void LoadValidationFiles() {
    Log("validating on {}", Join(options.validation_data, ", "));
    validation_files.emplace(options.validation_data, options.pgn).LoadAll();
    validation = PositionList(validation_files->store());
    for (const StoredGame* game : validation_files->Games()) {
      validation.Add(*game);
      validation_hashes_.insert(game->hash);
    }
  }

  void Divide() {
    training = PositionList(series.store());
    PositionList held_out(series.store());
    for (const StoredGame* game : series.Games()) {
      const bool is_held_out = game->hash < threshold_ || validation_hashes_.contains(game->hash);
      (is_held_out ? held_out : training).Add(*game);
    }
    const std::string window =
        options.window.enabled() ? fmt::format("games [{}, {}): ", range.first, range.end) : "";
    Log("{}training on {} games with {} positions; {} games with {} positions are held out", window,
        training.games(), training.size(), held_out.games(), held_out.size());
    if (training.size() == 0) {
      Fail("{}expected games to train on, found only games that are validated on", window);
    }
    if (validation_files) return;
    validation = std::move(held_out);
    if (validation.size() > 0) return;
    for (const StoredGame& game : first_held_out_) validation.Add(game);
  }

  uint64_t threshold_ = 0;
  std::unordered_set<uint64_t> validation_hashes_;
  // For a later window that happens to have none.
  std::vector<StoredGame> first_held_out_;
};

TrainingData::TrainingData(const std::vector<std::string>& files,
                           const TrainingDataOptions& options, uint64_t seed, int64_t run_steps)
    : state_(std::make_unique<State>(files, options, seed, run_steps)) {}

TrainingData::~TrainingData() = default;

void TrainingData::Next(int64_t count, SampleBatch& batch) {
  Next(count, {steps_taken(), 1}, Ranks::Alone(), batch);
}

void TrainingData::Next(int64_t count, Share steps, const Ranks& ranks, SampleBatch& batch) {
  State& state = *state_;
  state.MoveWindow(std::max(steps.first, state.window_step));
  const Share share = ranks.ShareOf(count);
  const int64_t size = state.training.size();
  const Random key = state.random.Fork(state.range.end);
  const auto number = [&](int64_t i) -> int64_t {
    const int64_t draw = state.positions_taken + share.first + i;
    return Permute(draw % size, size, key.Fork(draw / size));
  };
  state.training.Read(share.count, number, batch);
  state.steps_taken = steps.end();
  state.positions_taken += count;
}

void TrainingData::Draw(int64_t number, int64_t count, SampleBatch& batch) const {
  const int64_t size = state_->training.size();
  const Random key = state_->random.Fork(0);
  state_->training.Read(
      count, [&](int64_t i) -> int64_t { return Permute((number * count + i) % size, size, key); },
      batch);
}

int64_t TrainingData::steps_taken() const { return state_->steps_taken; }

int64_t TrainingData::positions_per_pass() const { return state_->positions_per_pass; }

bool TrainingData::has_search_values() const { return state_->has_search_values; }

int64_t TrainingData::validation_positions() const {
  return std::min(state_->validation.size(), state_->options.validation_size);
}

void TrainingData::ReadValidation(int64_t first, int64_t count, SampleBatch& batch) const {
  if (first < 0 || first + count > validation_positions()) {
    Fail("expected up to {} validation positions, found a request for [{}, {})",
         validation_positions(), first, first + count);
  }
  const PositionList& positions = state_->validation;
  const Random key(0, "policy validation");
  positions.Read(
      count, [&](int64_t i) -> int64_t { return Permute(first + i, positions.size(), key); },
      batch);
}

std::string TrainingData::Cursor() const {
  return fmt::format("{} {} {};{}", state_->steps_taken, state_->positions_taken,
                     state_->window_step, state_->series.Ledger());
}

void TrainingData::Seek(const std::string& cursor) {
  const size_t end = cursor.find(';');
  const std::vector<std::string_view> words = Split(std::string_view(cursor).substr(0, end));
  const auto number = [&](size_t i) { return ParseCount(words[i]).value_or(-1); };
  if (end == std::string::npos || words.size() != 3 ||
      std::min({number(0), number(1), number(2)}) < 0) {
    Fail("expected a place in the games, found {}", Excerpt(cursor));
  }
  State& state = *state_;
  const int64_t last_step = number(2);
  const WindowOptions& window = state.options.window;
  const int64_t first_game = window.enabled() ? window.At(last_step).first : 0;
  if (first_game < state.range.first) {
    Fail("a window of games cannot move back, to step {}", number(0));
  }
  state.series.TakeLedger(std::string_view(cursor).substr(end + 1), first_game);
  state.steps_taken = number(0);
  state.positions_taken = number(1);
  state.MoveWindow(last_step);
}

OptionValues TrainingData::Identity() const {
  OptionValues identity = ValuesOf(state_->options);
  const bool is_fixed = state_->validation_files && !state_->validation_may_grow;
  identity["validation-data"] = is_fixed ? Fingerprint(*state_->validation_files) : "";
  if (!state_->options.window.enabled()) identity["the data"] = Fingerprint(state_->series);
  return identity;
}

void ReadEveryPosition(const std::vector<std::string>& files, const EvaluationDataOptions& options,
                       int64_t batch_size, FunctionRef<void(const SampleBatch&)> consume) {
  if (options.validation_fraction && !options.held_out) {
    FailUsage("--validation-fraction has no effect without --held-out");
  }
  const std::vector<std::string> set_aside =
      options.validation_fraction ? std::vector<std::string>() : ValidationFolders(files);
  const bool by_hash = options.held_out && set_aside.empty();
  GameSeries series(options.held_out && !by_hash ? set_aside : files, options.pgn);
  series.LoadAll();
  const GameList games = series.Games();
  const uint64_t threshold = ThresholdFor(games, options.validation_fraction);
  PositionList positions(series.store());
  for (const StoredGame* game : games) {
    if (!by_hash || game->hash < threshold) positions.Add(*game);
  }
  if (positions.size() == 0) Fail("{}: expected held-out games, found none", Join(files, ", "));
  SampleBatch batch;
  for (int64_t first = 0; first < positions.size(); first += batch_size) {
    positions.Read(
        std::min(batch_size, positions.size() - first), [&](int64_t i) { return first + i; },
        batch);
    consume(batch);
  }
}

}  // namespace hone::games
