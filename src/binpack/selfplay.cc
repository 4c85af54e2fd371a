#include "binpack/selfplay.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "base/log.h"
#include "base/progress.h"
#include "base/signals.h"
#include "base/threads.h"
#include "binpack/chain_files.h"
#include "binpack/writer.h"

namespace hone::binpack {
namespace {

constexpr int64_t kDefaultGames = 100;

// One entry a move, which encode as one chain. A move without a score gets kSkippedScore.
std::vector<Entry> ToEntries(const chess::PlayedGame& game, const chess::ScoreUnits& units) {
  std::vector<Entry> entries;
  int ply = std::min(game.first_ply, kMaxStemPly);
  for (const chess::PlayedMove& move : game.moves) {
    const int score = move.score ? units.Convert(*move.score, move.position) : kSkippedScore;
    const int result = !game.winner ? 0 : game.winner == move.position.side_to_move() ? 1 : -1;
    entries.push_back({.position = move.position,
                       .move = move.move,
                       .score = static_cast<int16_t>(score),
                       .result = static_cast<int8_t>(result),
                       .ply = ply++});
  }
  return entries;
}

// Ends the search of a thread whose game is no longer wanted.
struct Abandoned {};

struct FinishedGame {
  std::vector<uint8_t> chain;
  int64_t positions;
  chess::Ending ending;
  std::optional<chess::Color> winner;
};

chess::ScoreUnits ChooseUnits(const SelfPlayOptions& options, const std::string& engine) {
  const std::optional<chess::ScoreUnits> known = options.pawn_units
                                                     ? chess::ScoreUnits(*options.pawn_units)
                                                     : chess::ScoreUnits::OfRelease(engine);
  if (known) {
    Log("scores of {}: {}{}", Excerpt(engine), known->Describe(),
        options.pawn_units ? ", by --pawn-units" : "");
    return *known;
  }
  const chess::ScoreUnits guess = chess::ScoreUnits::Guess(engine);
  Warn("the score units of {} are unknown; assuming that {} (see --pawn-units)", Excerpt(engine),
       guess.Describe());
  return guess;
}

class SelfPlayRun {
 public:
  SelfPlayRun(const SelfPlayOptions& options, uint64_t seed, Output& output)
      : options_(options),
        openings_(options.openings, seed),
        wanted_games_(options.games.value_or(options.positions || options.seconds ? INT64_MAX
                                                                                  : kDefaultGames)),
        writer_(output),
        progress_(options.positions ? "positions" : "games",
                  options.positions.value_or(wanted_games_ == INT64_MAX ? 0 : wanted_games_)) {}

  SelfPlaySummary Run() {
    ParallelFor(std::min<int64_t>(ThreadCount(), wanted_games_), [&](int64_t) { RunEngine(); });
    if (write_failure_) std::rethrow_exception(write_failure_);
    // These follow a game that was cut short.
    for (const auto& [number, game] : out_of_turn_) Write(game);
    writer_.Flush();
    if (summary_.games == 0) {
      if (summary_.interruption) std::rethrow_exception(summary_.interruption);
      Fail("no game was finished within --seconds={:g}", options_.seconds.value_or(0));
    }
    summary_.seconds = clock_.Seconds();
    return summary_;
  }

 private:
  void RunEngine() {
    try {
      CheckStop();
      chess::UciEngine engine(options_.engine, [this] { CheckStop(); });
      std::call_once(units_chosen_, [&] { units_ = ChooseUnits(options_, engine.name()); });
      for (int64_t number = 0; (number = next_game_++) < wanted_games_;) {
        Deliver(number, Play(number, engine));
      }
    } catch (const Abandoned&) {  // NOLINT(bugprone-empty-catch): the run is simply over.
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!over_.exchange(true)) summary_.interruption = std::current_exception();
    }
  }

  void CheckStop() const {
    ThrowIfStopped();
    if (over_ || (options_.seconds && clock_.Seconds() >= *options_.seconds)) throw Abandoned();
  }

  FinishedGame Play(int64_t number, chess::UciEngine& engine) const {
    if (openings_.Repeats(number) && !openings_.Repeats(number - 1)) {
      Warn("games from number {} on repeat earlier openings; see --random-plies", number + 1);
    }
    engine.NewGame();
    const chess::PlayedGame game =
        chess::PlayGame(openings_.Draw(number, engine, options_.limits), engine, engine,
                        options_.limits, options_.adjudication);
    // A few moves without a score may all be forced ones.
    constexpr size_t kMostForcedMoves = 8;
    const auto scored = [](const chess::PlayedMove& move) { return move.score.has_value(); };
    if (game.moves.size() > kMostForcedMoves && std::ranges::none_of(game.moves, scored)) {
      Fail("the engine '{}' gave no score in a whole game", options_.engine.command);
    }
    ChainEncoder encoder;
    for (const Entry& entry : ToEntries(game, *units_)) encoder.Add(entry);
    return {{encoder.bytes().begin(), encoder.bytes().end()},
            std::ssize(game.moves),
            game.ending,
            game.winner};
  }

  void Deliver(int64_t number, FinishedGame game) {
    const std::lock_guard lock(mutex_);
    if (write_failure_) return;
    out_of_turn_.emplace(number, std::move(game));
    try {
      while (const auto next = out_of_turn_.extract(summary_.games)) Write(next.mapped());
    } catch (const Error&) {
      write_failure_ = std::current_exception();
    }
    if (write_failure_ || HasEnoughPositions()) over_ = true;
    progress_.Update(options_.positions ? summary_.positions : summary_.games, ProgressNote());
  }

  std::string ProgressNote() const {
    std::string note = options_.positions ? FormatCount(summary_.games) + " games"
                                          : FormatCount(summary_.positions) + " positions";
    if (!options_.seconds) return note;
    const double left = std::max(0.0, *options_.seconds - clock_.Seconds());
    return note + ", stopping within " + FormatDuration(left);
  }

  bool HasEnoughPositions() const {
    return options_.positions && summary_.positions >= *options_.positions;
  }

  void Write(const FinishedGame& game) {
    if (HasEnoughPositions()) return;
    writer_.WriteChain(game.chain);
    ++summary_.games;
    summary_.positions += game.positions;
    summary_.white_wins += game.winner == chess::kWhite;
    summary_.black_wins += game.winner == chess::kBlack;
    ++summary_.endings[game.ending];
  }

  const SelfPlayOptions& options_;
  const chess::Openings openings_;
  const int64_t wanted_games_;
  const Stopwatch clock_;
  std::once_flag units_chosen_;
  std::optional<chess::ScoreUnits> units_;
  std::atomic<int64_t> next_game_ = 0;
  std::atomic<bool> over_ = false;

  std::mutex mutex_;  // For everything below.
  Writer writer_;
  Progress progress_;
  std::map<int64_t, FinishedGame> out_of_turn_;
  SelfPlaySummary summary_;
  std::exception_ptr write_failure_;
};

}  // namespace

void SelfPlayOptions::Register(OptionSet& options) {
  options.Section("Engine");
  engine.Register(options);
  limits.Register(options);
  options.Add("pawn-units", &pawn_units, 1, 1e4,
              "The score written for 100 centipawns. By default the engine's own, if it is "
              "Stockfish (361 for 15.1), else 208");
  options.Section("Length (the first limit reached ends the run)");
  options.Add("games", &games, 1, 1e15,
              fmt::format("Games to play; {} if no length is given", kDefaultGames));
  options.Add("positions", &positions, 1, 1e15, "Stop with the game that reaches this many");
  options.Add("seconds", &seconds, 1e-3, 1e9, "Stop after this time, dropping unfinished games");
  options.Section("Openings");
  openings.Register(options);
  options.Section("Adjudication");
  adjudication.Register(options);
}

void SelfPlayOptions::Check(const OptionSet& options) const {
  engine.RequireCommand();
  adjudication.RefuseInert(options);
}

std::vector<std::string> SelfPlayOptions::InputNames() const {
  std::vector<std::string> names = {openings.book, engine.command};
  for (const std::string& setting : engine.settings) {
    names.push_back(setting.substr(setting.find('=') + 1));
  }
  return names;
}

std::string SelfPlaySummary::Describe() const {
  std::vector<std::string> counts;
  counts.reserve(endings.size());
  for (const auto& [ending, count] : endings) {
    counts.push_back(fmt::format("{} {}", chess::EndingName(ending), count));
  }
  return fmt::format("white won {}, black won {}, drawn {}; {}", white_wins, black_wins,
                     games - white_wins - black_wins, Join(counts, ", "));
}

SelfPlaySummary SelfPlay(const SelfPlayOptions& options, uint64_t seed, Output& output) {
  RequireNameFor(Format::kBinpack, output);
  SelfPlayRun run(options, seed, output);
  // Only now, so that a signal still ends a wait for the book at once.
  CatchStopSignals();
  return run.Run();
}

}  // namespace hone::binpack
