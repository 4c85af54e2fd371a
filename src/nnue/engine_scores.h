#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "nnue/engine_eval.h"

namespace hone::nnue {

struct ScoreOptions {
  bool terms = false;
  bool overwrite = false;

  void Register(OptionSet& options);
};

// Reads one FEN a line, skipping blank lines, and writes one score a line. Returns how many. Lines
// are answered without waiting for more.
int64_t ScoreFens(const EngineEvaluator& evaluator, const std::string& fens_name,
                  const std::string& output_name, const ScoreOptions& options);

// The first `most` positions of such a file, which must have one.
std::vector<binpack::TrainingPosition> ReadFens(const std::string& name, size_t most);

}  // namespace hone::nnue
