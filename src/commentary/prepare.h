#pragma once

#include <array>
#include <string>
#include <vector>

#include "commentary/cleaning.h"
#include "commentary/vocabulary.h"

namespace hone::commentary {

struct PrepareOptions {
  void Register(OptionSet& options);

  CleaningOptions cleaning;
  VocabularyOptions vocabulary;
  double validation_fraction = 0.05;
  int examples_per_chunk = 100'000;
  bool overwrite = false;
};

struct Prepared {
  int64_t games = 0;
  int64_t skipped_games = 0;
  // Those with a fault in a variation, of which the main line is read.
  int64_t games_without_variations = 0;
  // Comments on moves, by Verdict.
  std::array<int64_t, kVerdictKeys.size()> comments = {};
  // Before the first move of a game or of a variation.
  int64_t comments_on_no_move = 0;
  int64_t validation_examples = 0;
  int vocabulary = 0;
};

// Writes the commented moves of PGN files and of chunks to `folder`, with a vocabulary.
Prepared PrepareCommentary(const std::vector<std::string>& inputs, const std::string& folder,
                           const PrepareOptions& options, uint64_t seed);

}  // namespace hone::commentary
