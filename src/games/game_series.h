#pragma once

// The games of some files and folders, numbered in order, of which a range is in memory.

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "games/data_options.h"
#include "games/game_store.h"

namespace hone::games {

class GameSeries : private GameSink {
 public:
  GameSeries(std::vector<std::string> names, const PgnOptions& options);

  // Fails if there is no game.
  void LoadAll();
  // Reads only the files that the range needs, and forgets the games before it. Looks for new
  // files, and fails if there are too few games. A range must not begin before the last one.
  void Load(GameRange range);

  // Those loaded. The next Load invalidates them, but copies of the first range's games last.
  std::vector<const StoredGame*> Games() const;
  const GameStore& store() const { return store_; }

  // The files read so far: the games in each, and a hash.
  std::string Ledger() const;
  // Fails unless the files of the first range, and those from `first_game` on, are still so. Load
  // then passes over the others unread.
  void TakeLedger(std::string_view ledger, int64_t first_game);

 private:
  struct FileRecord {
    int64_t games = 0;
    uint64_t stamp = 0;
  };

  std::string Encode(const Game& game) const override { return GameStore::Pack(game); }
  void Take(const EncodedGame& game) override;
  bool EndFile() override;

  void ReadUntilRangeIsLoaded();
  void RequireUnchangedFiles(int64_t first_game) const;

  std::vector<std::string> names_;
  PgnOptions options_;
  std::vector<std::string> files_;
  // For the first of the files, and only when ranges are loaded.
  std::vector<FileRecord> ledger_;
  GameRange range_;

  GameStore store_;
  // The last games of the files before `next_file_`, which hold `games_read_` in all.
  std::deque<StoredGame> games_;
  size_t next_file_ = 0;
  int64_t games_read_ = 0;
  int64_t file_start_ = 0;
  // Of the first range.
  std::optional<uint64_t> lasting_bytes_;
  size_t lasting_files_ = 0;
};

}  // namespace hone::games
