#pragma once

#include <vector>

#include "kge/architecture.h"
#include "optim/parameters.h"

namespace hone {
class Exchange;
}

namespace hone::kge {

// ConvE's means and variances, which a step moves towards those of its own examples. A copy carries
// them past the update, which may replace all weights with those of another rank.
class RunningStatistics {
 public:
  RunningStatistics(Device& device, const Architecture& net, const Parameters& parameters);

  void Save() const;
  // Averages the copies of all ranks, whose shares add up to 1.
  void Pool(Exchange& exchange, float share) const;
  void Restore() const;

 private:
  struct Part {
    float* weights;
    size_t offset;
    size_t bytes;
  };

  Device& device_;
  std::vector<Part> parts_;
  Buffer<float> copy_;
};

}  // namespace hone::kge
