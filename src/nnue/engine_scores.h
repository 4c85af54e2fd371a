#pragma once

#include <cstdint>
#include <string>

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

}  // namespace hone::nnue
