// Decodes and filters a chunk game by game; see game_decoder.h.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "base/random.h"
#include "binpack/chunk.h"
#include "binpack/filter.h"
#include "binpack/training_position.h"

namespace hone::binpack {

// For the random filters wherever all runs must agree.
inline constexpr Random kFixedDraws(0, "fixed filter");

struct FilteredChain {
  uint64_t hash = 0;  // Of its bytes.
  uint32_t kept = 0;  // How many of its entries passed the filter.
};

struct FilteredGame {
  uint64_t hash = 0;    // Of its chains' bytes, and so the same in any file.
  uint64_t offset = 0;  // In the file.
  uint32_t bytes = 0;
  int first_ply = 0;
  int last_ply = 0;
  std::span<const FilteredChain> chains;
  std::span<const TrainingPosition> positions;  // Those kept, with raw scores, chain after chain.
};

class GameReader {
 public:
  // The filter's draws depend on `draws` and on the game's place in its file, and nothing else.
  // With `explain_all` false it may, for speed, count the rule behind a drop in only some games.
  GameReader(const Filter& filter, Random draws, bool explain_all = true)
      : filter_(filter), draws_(draws), explain_all_(explain_all || !filter.thins_early()) {}

  // Visits every game that starts before `end_offset`.
  void Read(const ChunkView& chunk, FunctionRef<void(const FilteredGame&)> visit,
            uint64_t end_offset = UINT64_MAX);

  const VerdictCounts& verdicts() const { return verdicts_; }

 private:
  const Filter& filter_;
  Random draws_;
  bool explain_all_;
  bool first_game_ = true;
  VerdictCounts verdicts_;
  std::vector<FilteredChain> chains_;
  std::vector<TrainingPosition> positions_;
};

// The filter whose piece counts are balanced against `sample`.
Filter FitFilter(const FilterRules& rules, std::span<const ChunkView> sample);

}  // namespace hone::binpack
