#pragma once

// Games packed for sampling. A position is two bytes, its move, and is rebuilt by playing the game
// up to it. Policies that are more than that move lie in a temporary file.

#include <cstdint>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "games/read_games.h"
#include "io/file.h"

namespace hone::games {

struct StoredGame {
  uint64_t hash = 0;
  // Unlike that one, covers the targets too.
  uint64_t content_hash = 0;
  // Where the file ended when the game was added.
  uint64_t policy_offset = 0;
  int plies = 0;
  // Flags; then for each ply its move, its search value, and its policy's length. The last two
  // lists are absent unless the game needs them.
  std::vector<uint16_t> words;

  bool has_search_values() const;
};

class GameStore {
 public:
  // For GameSink::Encode.
  static std::string Pack(const Game& game);
  StoredGame Add(const EncodedGame& packed);

  uint64_t file_bytes() const { return file_bytes_; }
  // Gives back the disk space of the games with a policy_offset in [first, end).
  void Release(uint64_t first, uint64_t end) const;

  // Appends to `policy`. Any number of threads may call this.
  void Unpack(const StoredGame& game, int ply, Planes& planes, Targets& targets,
              std::vector<MoveShare>& policy) const;

 private:
  void ReadPolicy(const StoredGame& game, int ply, std::vector<MoveShare>& policy) const;

  File file_;
  uint64_t file_bytes_ = 0;
};

// The positions of some games, numbered from 0. The games and the store must outlive it.
class PositionList {
 public:
  explicit PositionList(const GameStore& store) : store_(&store) {}

  void Add(const StoredGame& game);
  int64_t games() const { return std::ssize(games_); }
  int64_t size() const { return starts_.back(); }

  // Overwrites `batch` with positions number(0) ... number(count - 1).
  void Read(int64_t count, FunctionRef<int64_t(int64_t)> number, SampleBatch& batch) const;

 private:
  const GameStore* store_;
  std::vector<const StoredGame*> games_;
  std::vector<int64_t> starts_ = {0};
};

}  // namespace hone::games
