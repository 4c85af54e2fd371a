// Decodes and filters a chunk game by game. A game is a run of chains whose ply, result and
// material continue each other: writers break a chain wherever they leave out a position.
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
  GameReader(const Filter& filter, Random draws) : filter_(filter), draws_(draws) {}

  // Visits every game that starts before `end_offset`.
  void Read(const ChunkView& chunk, FunctionRef<void(const FilteredGame&)> visit,
            uint64_t end_offset = UINT64_MAX);

  const VerdictCounts& verdicts() const { return verdicts_; }

 private:
  const Filter& filter_;
  Random draws_;
  VerdictCounts verdicts_;
  std::vector<FilteredChain> chains_;
  std::vector<TrainingPosition> positions_;
};

}  // namespace hone::binpack
