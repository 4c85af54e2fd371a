#pragma once

#include <string>
#include <vector>

#include "compute/device_options.h"
#include "nnet/model.h"

namespace hone::policy {

inline constexpr int kDefaultBatchSize = 512;
inline constexpr int64_t kDefaultRefreshPositions = 16384;

// Averaged weights give other activations than the models that they came from, so the average of
// those models' batch-norm statistics is only near theirs.
class Refresher {
 public:
  explicit Refresher(OptionSet& options);

  // Measures the statistics of a policy network again, or fails if an average has no data for it.
  // Other kinds of model are left alone. Call it after parsing.
  void Apply(Model& average, size_t models, uint64_t seed) const;

 private:
  const OptionSet& options_;
  std::vector<std::string> files_;
  int64_t positions_ = kDefaultRefreshPositions;
  DeviceOptions device_{.precision = Precision::kFloat32};
};

}  // namespace hone::policy
