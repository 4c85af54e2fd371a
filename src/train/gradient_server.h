#pragma once

// Asynchronous SGD: a thread of the leader holds the model in host memory, and applies each rank's
// gradient as it arrives.

#include <atomic>
#include <deque>
#include <mutex>
#include <thread>

#include "train/updater.h"

namespace hone {

// A worker's message. The sums of its metrics and its gradient follow, if it has examples.
struct Offer {
  // How many steps the weights had made on which it worked.
  int64_t based_on = 0;
  int64_t examples = 0;
  double weight = 0;
  // The ranks are to meet at this step, or at the next one if that has passed.
  int64_t meet_at = 0;
  // It has no data left, and wants no answer before the meeting.
  bool exhausted = false;
};

// The server's reply. The weights follow, unless the ranks meet.
struct Answer {
  int64_t step = 0;
  bool meets = false;
  // The gradient came too late for the meeting, and may be offered again after it.
  bool returned = false;
  // All ranks are exhausted.
  bool finished = false;
  UpdateOutcome update = {.skip = true};
};

struct StalenessCounts {
  int64_t applied = 0;
  int64_t dropped = 0;
  // The updates that the applied gradients had missed: in all, and at most.
  int64_t missed = 0;
  int64_t most_missed = 0;
};

class GradientServer {
 public:
  explicit GradientServer(const StepperInputs& run);
  ~GradientServer();

  // Serves, from these weights and this step, until every rank has been told to meet.
  void Start(int64_t step, std::span<const float> weights);
  void Wait();

  // These two are for while it serves. The first adds what the model has changed by itself.
  void AddChange(const float* before, const float* after);
  std::vector<StepResult> TakeResults(int64_t last_step);

  // The rest are not.
  const Buffer<float>& weights() const { return model_.weights; }
  Updater& updater() { return updater_; }
  StalenessCounts& counts() { return counts_; }
  // By rank, since this process started.
  const std::vector<int64_t>& applied_of_ranks() const { return applied_of_ranks_; }
  int64_t max_staleness() const { return max_staleness_; }

 private:
  void Serve();
  std::optional<int> AwaitWorker();
  Answer Consider(int worker, const Offer& offer);
  UpdateOutcome Apply(int worker, const Offer& offer);
  void Reply(int worker, const Answer& answer);

  Cluster& cluster_;
  int64_t max_staleness_;
  std::unique_ptr<Device> host_;
  Parameters model_;
  Updater updater_;
  std::vector<double> sums_;
  int64_t step_ = 0;
  int64_t meet_at_ = 0;
  StalenessCounts counts_;
  std::vector<int64_t> applied_of_ranks_;

  // Guards the weights and the results.
  std::mutex mutex_;
  std::deque<StepResult> results_;
  std::atomic<bool> abandoned_ = false;
  std::thread thread_;
};

}  // namespace hone
