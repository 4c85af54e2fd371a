// Validates a binpack and counts what it holds.
#pragma once

#include <cstdint>
#include <string>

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
};

// Decodes every entry, in parallel and in bounded memory. Throws for the first defect in the
// file; an illegal move is one.
Statistics GatherStatistics(const std::string& name);

}  // namespace hone::binpack
