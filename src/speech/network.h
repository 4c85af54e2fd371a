#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kaldi/example.h"
#include "kaldi/network.h"
#include "optim/parameters.h"
#include "speech/pass.h"

namespace hone {
class Exchange;
struct SavedState;
struct UpdateOutcome;
}  // namespace hone

namespace hone::speech {

struct NetworkOptions {
  bool natural_gradient = true;
  bool store_statistics = true;
  // Unset, statistics reach the model as in nnet3-discriminative-train: through the momentum and
  // the clipping of the update. Set, they do as in nnet3-train: at once, after which those of batch
  // norm are multiplied by this.
  std::optional<float> batch_norm_decay;
  // Multiplies the components' <L2Regularize>.
  float l2_factor = 0;
  bool orthonormal_constraint = false;
  // No gradient flows through frames outside these times. The last counts from the last output.
  int32_t min_gradient_time = std::numeric_limits<int32_t>::min();
  int32_t max_gradient_time = std::numeric_limits<int32_t>::max();
  std::optional<int32_t> max_gradient_time_relative;
  uint64_t seed = 0;
};

// An output node, and the times at which it is wanted, ascending.
struct WantedOutput {
  std::string node;
  std::vector<int32_t> times;

  auto operator<=>(const WantedOutput&) const = default;
};

// Runs an nnet3 network on a device. A step is Load, then work that only queues and so may be
// replayed: Forward, filling every OutputGradient, Backward, the optimizer's update, and Commit.
class Network {
 public:
  // `parameters` have the layout LayoutOf(description). Both must outlive this.
  Network(Device& device, const kaldi::Network& description, Parameters& parameters,
          const NetworkOptions& options = {});
  ~Network();

  // Finds or compiles the plan for the minibatch's shape, and queues the upload of its inputs.
  // Values that are not for an input node are ignored. Fails, naming the example, if an input is
  // absent, has another width or lacks a frame. Returns a number that is the same only when the
  // same work will be queued on the same buffers. `first_sequence` counts those of the ranks
  // before.
  uint64_t Load(const kaldi::Minibatch& minibatch, const std::vector<WantedOutput>& outputs,
                Pass pass, int64_t first_sequence = 0);
  // Stands in for Load in a training step in which this rank has no examples. Only Pool and Commit
  // may follow.
  uint64_t LoadNothing();
  // The training steps that have been loaded.
  int64_t steps() const;
  // Of the minibatch that was loaded last.
  int sequences() const;

  void Forward();
  // Contiguous, with the rows of a Grid. `output` is a place in the list given to Load.
  Matrix Output(int output) const;
  // For the gradient of the loss, which is minus Kaldi's objective. It must be written whole.
  Matrix OutputGradient(int output) const;
  // Adds to Parameters::gradients.
  void Backward();
  // Sums the step's statistics over the ranks.
  void Pool(Exchange& exchange);
  // Stores the step's statistics and applies the constraints. `outcome` is in device memory.
  void Commit(const UpdateOutcome* outcome);

  // Clears the statistics of all components but batch norm in test mode.
  void ZeroStatistics();
  // Call before a checkpoint is written.
  void Settle();
  void List(SavedState& state);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace hone::speech
