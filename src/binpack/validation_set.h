// The positions to validate on, and which games and chains training must therefore leave alone.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_set>
#include <vector>

#include "binpack/data_set.h"
#include "binpack/training_position.h"

namespace hone::binpack {

// Games with a hash below this are held out: about `fraction` of them, but at least one, and never
// all. It is 0 if the fraction is, or if there is only one game. `weights` are the training files',
// if they have any; a file of weight 0 does not count. Warns of files whose games seem to be in
// parts.
uint64_t HeldOutThreshold(const DataSet& data, double fraction,
                          std::span<const double> weights = {});

class ValidationSet {
 public:
  // Takes distinct games from the samples of the validation files, or if there are none, from the
  // games held out of the training files.
  ValidationSet(const DataSet& data, double fraction, size_t most_positions,
                std::span<const double> weights = {});

  const std::vector<TrainingPosition>& positions() const { return positions_; }

  bool HoldsOutGame(uint64_t hash) const { return hash < threshold_; }
  // A chain of the set may also occur in another game or file.
  bool HoldsChain(uint64_t hash) const { return chains_.contains(hash); }

  // The kept positions of a file that are left for training, estimated from its sample.
  double TrainingPositions(const FileSample& sample) const;

 private:
  uint64_t threshold_ = 0;
  std::unordered_set<uint64_t> chains_;
  std::vector<TrainingPosition> positions_;
};

}  // namespace hone::binpack
