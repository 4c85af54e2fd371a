// Finds the unit of a file's scores from how well they predict its results.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "binpack/data_options.h"

namespace hone::binpack {

class ScoreTally {
 public:
  void Add(int score, int result);
  ScoreTally& operator+=(const ScoreTally& other);

  // The --score-scale with the least squared error between expected and actual results, to four
  // digits. Empty if no scale is best, as when every game is drawn.
  std::optional<double> FitScale(const ScoreModel& model) const;

 private:
  struct Bin {
    int64_t count = 0;
    int64_t score_sum = 0;
    int64_t result_sum = 0;
  };

  double SquaredError(const ScoreModel& model, double factor) const;

  // Two signs, 16 octaves of magnitude, and 16 bins in each.
  std::array<Bin, 512> bins_;
};

}  // namespace hone::binpack
