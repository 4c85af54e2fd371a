// The positions to validate on, and which games and chains training must therefore leave alone.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

#include "binpack/data_set.h"
#include "binpack/seen_positions.h"
#include "binpack/training_position.h"

namespace hone::binpack {

// Games with a hash below this are held out: about `fraction` of them, but at least one, and never
// all. It is 0 if the fraction is, or if there is only one game. `weights` are the training files',
// if they have any; a file of weight 0 does not count. Warns of files whose games seem to be in
// parts.
uint64_t HeldOutThreshold(const DataSet& data, double fraction,
                          std::span<const double> weights = {});

// Of a position from a GameReader, with its score and result: the same in every format.
uint64_t HashEntry(const TrainingPosition& position);

class ValidationSet {
 public:
  // Takes distinct games from the samples of the validation files, or if there are none, from the
  // games held out of the training files.
  ValidationSet(const DataSet& data, double fraction, size_t most_positions,
                std::span<const double> weights = {});

  const std::vector<TrainingPosition>& positions() const { return positions_; }

  // Visits the positions of a training file's game that may be trained on.
  template <typename Visit>
  void ForEachTrained(size_t file, const FilteredGame& game, Visit&& visit) const {
    if (HoldsOutGame(file, game.hash)) return;
    std::span<const TrainingPosition> rest = game.positions;
    for (const FilteredChain& chain : game.chains) {
      const std::span<const TrainingPosition> positions = rest.first(chain.kept);
      rest = rest.subspan(chain.kept);
      if (positions.empty() || chains_.contains(chain.hash)) continue;
      for (const TrainingPosition& position : positions) {
        if (!entries_ || !entries_->Contains(HashEntry(position))) visit(position);
      }
    }
  }

  // How many that is for a whole file, estimated from its sample.
  double TrainingPositions(size_t file) const;

 private:
  bool HoldsOutGame(size_t file, uint64_t hash) const {
    return hash < threshold_ && data_.CanHoldOutFrom(file);
  }

  const DataSet& data_;
  uint64_t threshold_ = 0;
  // The set's games may occur again: with the same chains, or in another format.
  std::unordered_set<uint64_t> chains_;
  std::optional<SeenPositions> entries_;
  std::vector<TrainingPosition> positions_;
};

}  // namespace hone::binpack
