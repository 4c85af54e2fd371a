#pragma once

#include <memory>
#include <optional>

#include "optim/parameters.h"

namespace hone {

class OptionSet;
struct SavedState;

struct AverageOptions {
  void Register(OptionSet& options);
  void Finish(const OptionSet& options) const;

  double window = 0;
  int64_t min_window = 1;
  std::optional<int64_t> max_window;
  bool on_cpu = false;
};

// The mean of the weights over the last one to two windows of updates, as in PaddlePaddle. A window
// is a share of all updates so far, so it grows with the run.
//
// It is kept as three means: of the last complete window, of the open one, and of the open one's
// latest updates. One running mean in fp32 would stop moving after enough updates.
class RunningAverage {
 public:
  RunningAverage(Device& device, Parameters& parameters, const AverageOptions& options,
                 int64_t steps_per_pass);

  // Adding the weights after an update takes three calls, of which the second may be replayed.
  void BeginStep();
  void Add();
  void EndStep();

  // Overwrites the weights with the average, if there has been an update.
  void Publish();
  // How many updates the average covers.
  int64_t count() const { return closed_count_ + open_count_ + latest_count_; }

  void List(SavedState& state);

 private:
  void Blend(float* mean, const float* value);
  void Merge(float* mean, int64_t& count, const Buffer<float>& other, int64_t other_count);
  bool WindowIsFull() const;

  Device& device_;
  Parameters& parameters_;
  AverageOptions options_;
  int64_t steps_per_pass_;
  // Set when the means lie in host memory although the weights do not.
  std::unique_ptr<Device> host_;
  Device& home_;
  Feed<float> share_;
  Buffer<float> host_weights_;
  Buffer<float> closed_;
  Buffer<float> open_;
  Buffer<float> latest_;
  int64_t updates_ = 0;
  int64_t closed_count_ = 0;
  int64_t open_count_ = 0;
  int64_t latest_count_ = 0;
};

}  // namespace hone
