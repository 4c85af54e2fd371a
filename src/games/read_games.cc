#include "games/read_games.h"

#include <algorithm>
#include <exception>
#include <variant>

#include "base/log.h"
#include "base/progress.h"
#include "base/threads.h"
#include "games/game_files.h"
#include "io/read_ahead.h"

namespace hone::games {
namespace {

constexpr int64_t kNamedPerReason = 100;
constexpr int kPartsPerThread = 4;
// Each may hold an open file.
constexpr int kMostParts = 128;
// A part with more than this is finished in turns, on the thread that reads.
constexpr size_t kMostBytesPerPart = size_t{128} << 20;

struct Job {
  // Without a source, it is the end of a file.
  GameFile::Part part;
  std::vector<std::variant<EncodedGame, Skip>> outcomes = {};
  // What came after the outcomes.
  std::exception_ptr error = {};
  bool finished = true;

  void Decode(const GameSink& sink) {
    outcomes.clear();
    if (!part.source) return;
    try {
      Game game;
      for (size_t bytes = 0; !(finished = part.source->AtEnd()) && bytes < kMostBytesPerPart;) {
        if (std::optional<Skip> skip = part.source->Read(game)) {
          bytes += sizeof(Skip) + skip->place.size();
          outcomes.emplace_back(std::move(*skip));
          continue;
        }
        EncodedGame encoded = {game.Hash(), static_cast<int>(game.plies.size()), sink.Encode(game)};
        bytes += sizeof encoded + encoded.bytes.size();
        outcomes.emplace_back(std::move(encoded));
      }
    } catch (...) {
      error = std::current_exception();
    }
  }
};

class JobMaker {
 public:
  JobMaker(std::span<const std::string> files, const PgnOptions& options)
      : files_(files), options_(options) {}

  bool Next(Job& job) {
    if (files_.empty()) return false;
    try {
      if (!file_) file_.emplace(std::make_unique<Input>(files_[0]), options_);
      job.part = file_->Next();
      if (job.part.source) return true;
      files_ = files_.subspan(1);
    } catch (...) {
      job.error = std::current_exception();
      files_ = {};
    }
    file_.reset();
    return true;
  }

 private:
  std::span<const std::string> files_;
  PgnOptions options_;
  std::optional<GameFile> file_;
};

std::vector<Job> TakeJobs(ReadAhead<Job>& ahead, int room) {
  std::vector<Job> jobs;
  for (Job job; room > 0 && ahead.Next(job); job = {}) {
    if (job.part.source) room -= job.part.is_large ? kPartsPerThread : 1;
    jobs.push_back(std::move(job));
  }
  return jobs;
}

// Returns the number of games.
int64_t Deliver(Job& job, GameSink& sink, SkipLog& skips) {
  for (int64_t games = 0;; job.Decode(sink)) {
    for (const auto& outcome : job.outcomes) {
      const auto* game = std::get_if<EncodedGame>(&outcome);
      game != nullptr ? sink.Take(*game) : skips.Add(std::get<Skip>(outcome));
    }
    games += std::ssize(job.outcomes);
    if (job.error) std::rethrow_exception(job.error);
    if (job.finished) return games;
  }
}

}  // namespace

void SkipLog::Add(const Skip& skip) {
  ++total_;
  if (++counts_[skip.reason] > kNamedPerReason && Verbosity() < 1) return;
  Warn("{}: skipping a game: {}{}{}", skip.place, skip.reason, skip.detail.empty() ? "" : ": ",
       skip.detail);
}

void SkipLog::LogSummary() const {
  for (const auto& [reason, count] : counts_) {
    Log("games skipped, {}: {}{}", reason, count,
        count > kNamedPerReason && Verbosity() < 1 ? " (--verbose=1 names them all)" : "");
  }
}

void ReadGames(std::span<const std::string> files, const PgnOptions& options, GameSink& sink,
               SkipLog& skips) {
  const int room = std::min(kPartsPerThread * ThreadCount(), kMostParts);
  JobMaker maker(files, options);
  ReadAhead<Job> ahead([&](Job& job) { return maker.Next(job); }, room);
  Progress progress("games", 0);
  int64_t games = 0;
  for (std::vector<Job> jobs; !(jobs = TakeJobs(ahead, room)).empty(); jobs.clear()) {
    ParallelFor(std::ssize(jobs), [&](int64_t i) { jobs[i].Decode(sink); });
    for (Job& job : jobs) {
      games += Deliver(job, sink, skips);
      if (!job.part.source && !sink.EndFile()) return;
    }
    progress.Update(games);
  }
}

}  // namespace hone::games
