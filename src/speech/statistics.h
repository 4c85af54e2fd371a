#pragma once

#include <optional>
#include <vector>

#include "kaldi/network.h"
#include "optim/parameters.h"

namespace hone {
class Exchange;
struct SavedState;
struct UpdateOutcome;
}  // namespace hone

namespace hone::speech {

// Gathers the statistics of a step, and adds them to the model's if the step is not skipped.
class Statistics {
 public:
  // `batch_norm_decay` is that of NetworkOptions.
  Statistics(Device& device, const kaldi::Network& network, Parameters& parameters,
             std::optional<float> batch_norm_decay);

  // Where the layers of a component add theirs; empty if it has none that change.
  Matrix Fresh(int component) const;
  // Makes them those of all ranks together.
  void Pool(Exchange& exchange) const;
  // Only queues work. `outcome` is in device memory. Halving the sums changes no mean.
  void Commit(const UpdateOutcome* outcome, bool halve) const;
  void Zero() const;
  void List(SavedState& state) const;

 private:
  struct Entry {
    int component;
    Matrix total;
    // Its place in fresh_ and pending_.
    int64_t offset;
    float decay;
  };

  Device& device_;
  std::vector<Entry> entries_;
  Buffer<float> fresh_;
  Buffer<float> pending_;
};

}  // namespace hone::speech
