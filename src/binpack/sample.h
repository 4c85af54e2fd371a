// What is learnt about the files before training, from games spread evenly over each. Nothing here
// depends on the seed.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/random.h"
#include "binpack/data_file.h"
#include "binpack/format_filters.h"
#include "binpack/game_reader.h"
#include "binpack/score_fit.h"

namespace hone::binpack {

struct SampledGame {
  uint64_t hash = 0;
  uint64_t offset = 0;
  uint32_t bytes = 0;
  uint32_t kept = 0;
  uint32_t chains = 0;  // How many of FileSample::chains are this game's.
};

struct FileSample {
  FileSample& operator+=(const FileSample& other);

  // Positions or chains that have been shuffled apart each pass for a game.
  bool LooksShuffledByPosition() const;
  bool LooksShuffledByChain() const;

  double coverage = 0;  // The share of the file that was read.
  VerdictCounts verdicts;
  std::vector<SampledGame> games;
  uint64_t partial_games = 0;  // Those that do not span the middle game.
  std::vector<FilteredChain> chains;
  // Of the kept positions.
  PieceHistogram pieces{};
  ScoreTally scores;
};

// Reads about `bytes` of the files, or all of them if they hold no more.
std::vector<FileSample> SampleFiles(std::span<const std::unique_ptr<DataFile>> files,
                                    const FormatFilters& filters, uint64_t bytes);

}  // namespace hone::binpack
