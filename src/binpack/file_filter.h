// Applies the training filters ahead of time, removes duplicates and rescues damaged files.
#pragma once

#include <cstdint>
#include <string>

#include "base/options.h"
#include "binpack/filter.h"
#include "io/output.h"

namespace hone::binpack {

struct FileFilterOptions {
  FileFilterOptions() { filter.preset = FilterPreset::kNone; }
  void Register(OptionSet& options);
  // Refuses options that would not act.
  void Check(const OptionSet& options) const;

  FilterOptions filter;
  bool remove_duplicates = false;
  ByteSize memory = {uint64_t{1} << 30};
  bool salvage = false;
};

struct FileFilterSummary {
  VerdictCounts verdicts;
  uint64_t duplicates = 0;  // Among the entries that the filters keep.
  uint64_t marked = 0;      // Entries written with kSkippedScore, to keep their chain whole.
  uint64_t input_bytes = 0;
  uint64_t lost_bytes = 0;
};

// Keeps the order. A dropped entry stays in its chain with kSkippedScore wherever that takes fewer
// bytes than starting another chain. The output does not depend on the number of threads. Throws if
// nothing is kept; otherwise the caller commits the output.
FileFilterSummary FilterFile(const std::string& name, const FileFilterOptions& options,
                             uint64_t seed, Output& output);

}  // namespace hone::binpack
