// Deals the games of a file to several of its format.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/options.h"
#include "io/output.h"

namespace hone::binpack {

struct SplitOptions {
  void Register(OptionSet& options);
  // Refuses options that do not suit this many outputs.
  void Check(size_t outputs) const;

  std::vector<double> fractions;
  std::vector<int64_t> games;
  std::vector<int64_t> positions;
};

struct SplitPart {
  int64_t games = 0;
  int64_t positions = 0;
};

// Copies each game to one output, keeping the order. Throws if an output gets nothing;
// otherwise the caller commits them.
std::vector<SplitPart> SplitFile(const std::string& name, const SplitOptions& options,
                                 uint64_t seed, std::span<const std::unique_ptr<Output>> outputs);

}  // namespace hone::binpack
