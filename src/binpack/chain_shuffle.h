// Shuffles the whole chains of a binpack of any size in bounded memory.
#pragma once

#include <cstdint>
#include <string>

#include "base/options.h"
#include "io/output.h"

namespace hone::binpack {

struct ChainShuffleOptions {
  void Register(OptionSet& options);

  ByteSize memory = {uint64_t{1} << 30};  // For the whole process.
  std::string temp_dir;
};

struct ChainShuffleSummary {
  uint64_t chains = 0;
  uint64_t runs = 0;  // Parts that went through the temporary file; 0 if everything fitted.
};

// Every order of the chains is equally likely. The order depends on the data, the seed and the
// memory, and on nothing else. Lowers the thread count to what the memory allows. The caller
// commits the output.
ChainShuffleSummary ShuffleChains(const std::string& input_name, const ChainShuffleOptions& options,
                                  uint64_t seed, Output& output);

}  // namespace hone::binpack
