#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/values.h"
#include "binpack/filter_options.h"

namespace hone::binpack {

inline constexpr double kDefaultValidationFraction = 0.01;

// How the loss reads a score. Each file's scores are multiplied by reference_scale over that
// file's --score-scale, whose default is reference_scale.
struct ScoreModel {
  double reference_scale = 400;
  // From 0 for a loss to 1 for a win, given a score after that multiplication.
  std::function<double(double score)> expected_result;
};

// What training and evaluation share: which positions count, and what their scores mean.
struct SelectionOptions {
  void Register(OptionSet& options);

  FilterOptions filter;
  std::vector<std::string> score_scale;  // Numbers or "fit": none, one, or one per file.
  std::optional<double> validation_fraction;
  ByteSize sample_size = {uint64_t{32} << 20};
};

struct TrainingDataOptions {
  void Register(OptionSet& options);

  SelectionOptions selection;
  std::vector<double> weights;
  std::vector<std::string> validation_data;
  int64_t validation_size = 1'000'000;
  int64_t shuffle_size = int64_t{1} << 22;
};

struct EvaluationDataOptions {
  void Register(OptionSet& options);

  SelectionOptions selection;
  bool held_out = false;
};

}  // namespace hone::binpack
