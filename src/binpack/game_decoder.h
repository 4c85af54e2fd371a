// Decodes a chunk game by game. A game is a run of chains whose ply, result and material continue
// each other: writers break a chain wherever they leave out a position.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "binpack/decoder.h"

namespace hone::binpack {

// Whether both could be entries of one game.
bool CouldFollow(const Entry& earlier, const Entry& later);

// Data that has been shuffled apart passes for many short games, but fewer than this prove nothing.
inline constexpr uint64_t kFewestGamesToJudge = 100;
inline bool LooksShuffledByPosition(uint64_t games, uint64_t entries) {
  return games >= kFewestGamesToJudge && entries < 2 * games;
}

class GameDecoder {
 public:
  explicit GameDecoder(const ChunkView& chunk) : chunk_(chunk), decoder_(chunk) {
    if (!Done()) decoder_.PeekStem(stem_);
  }

  bool Done() const { return decoder_.Done(); }
  // Of the next game: where it starts in the payload and in the file, and its first entry.
  size_t next_game() const { return decoder_.next_chain(); }
  uint64_t file_offset() const { return chunk_.offset + next_game(); }
  const Entry& stem() const { return stem_; }

  // For each chain of the next game, calls decode(ChunkDecoder&, const Entry& stem), which must
  // return the result of DecodeChain(). Returns the chains as if they were one.
  template <typename Decode>
  Chain DecodeGame(Decode&& decode) {
    const size_t start = next_game();
    for (unsigned entries = 0;;) {
      const Chain chain = decode(decoder_, static_cast<const Entry&>(stem_));
      entries += chain.entries;
      const size_t size = next_game() - start;
      if (EndsGame(chain.last, size, stem_)) {
        Chain game = {chunk_.payload.subspan(start, size), entries, {}};
        chain.last.CopyFieldsTo(game.last);
        return game;
      }
    }
  }

  Chain SkipGame();
  // Calls visit(start in the payload, bytes) for each game that is left. Faster than SkipGame() on
  // chains of one, whose entry it does not copy.
  template <typename Visitor>
  [[gnu::flatten]] void SkipAllGames(Visitor&& visit) {
    Entry other;
    Entry* last = &stem_;
    Entry* next = &other;
    for (size_t start = next_game(); !Done(); std::swap(last, next)) {
      decoder_.SkipToLastEntry(*last);
      const size_t size = next_game() - start;
      if (!EndsGame(*last, size, *next)) continue;
      visit(start, size);
      start += size;
    }
  }

 private:
  // More than any real game takes. With the longest chain on top, it bounds the buffers for one.
  static constexpr size_t kLongestGameBytes = 1 << 16;

  // After a chain. Reads the stem of the next one, if there is one.
  [[gnu::always_inline]] bool EndsGame(const Entry& last, size_t game_bytes, Entry& next) const {
    if (Done()) return true;
    decoder_.PeekStem(next);
    return game_bytes >= kLongestGameBytes || !CouldFollow(last, next);
  }

  ChunkView chunk_;
  ChunkDecoder decoder_;
  Entry stem_;
};

}  // namespace hone::binpack
