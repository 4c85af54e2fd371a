#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "games/data_options.h"
#include "games/game_source.h"

namespace hone::games {

// Counts the games that cannot be used, and names them in the log: the first for each reason, and
// all with --verbose.
class SkipLog {
 public:
  void Add(const Skip& skip);
  void LogSummary() const;
  int64_t total() const { return total_; }

 private:
  std::map<std::string_view, int64_t> counts_;
  int64_t total_ = 0;
};

struct EncodedGame {
  uint64_t hash = 0;
  int plies = 0;
  std::string bytes;
};

// Where the games go. All but Encode are called in order, on the thread that reads.
class GameSink {
 public:
  virtual ~GameSink() = default;

  virtual std::string Encode(const Game& game) const = 0;
  virtual void Take(const EncodedGame& game) = 0;
  // False stops the reading, and then nothing wrong with a later file is reported.
  virtual bool EndFile() { return true; }
};

// Decodes on all threads, holding a few parts for each in memory. `files` are not folders.
void ReadGames(std::span<const std::string> files, const PgnOptions& options, GameSink& sink,
               SkipLog& skips);

}  // namespace hone::games
