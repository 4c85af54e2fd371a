// Validates a binpack and counts what it holds.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "binpack/chunk.h"
#include "binpack/filter.h"
#include "binpack/histograms.h"

namespace hone::binpack {

struct Statistics {
  Statistics& operator+=(const Statistics& other);

  uint64_t bytes = 0;  // After decompression.
  uint64_t chunks = 0;
  uint64_t chains = 0;
  uint64_t entries = 0;
  uint64_t castlings = 0;
  uint64_t en_passants = 0;
  uint64_t promotions = 0;
  uint64_t skipped = 0;  // With kSkippedScore.
  uint64_t in_check = 0;
  uint64_t in_check_or_capture = 0;
  int64_t score_sum = 0;

  // Only if they are asked for.
  Histograms histograms;
  std::vector<VerdictCounts> verdicts;  // By filter. Estimates, for a large file.
};

// Throws for the first defect; an illegal move is one.
Statistics CountChunk(const ChunkView& chunk);

// Decodes every entry, in parallel and in bounded memory. Throws for the first defect in the
// file. With `filters`, it also fills the histograms and tries each filter.
Statistics GatherStatistics(const std::string& name, std::span<const FilterRules> filters = {});

}  // namespace hone::binpack
