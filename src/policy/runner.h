#pragma once

#include <memory>
#include <string>
#include <vector>

#include "policy/network.h"
#include "train/task.h"

namespace hone::games {
class TrainingData;
}

namespace hone::policy {

// All that decides the overall loss.
struct Objective {
  LossOptions loss;
  // A model file, or empty.
  std::string teacher;
  // As --l2: the term is half of this times the sum of the kernels' squares.
  double l2 = 0;

  // Those of Metric, and then the L2 term, which the overall loss includes.
  std::vector<std::string> Tags() const;
  // The same figures as keys of a report.
  std::vector<std::string> Keys() const;
};

// A network with its teacher, on batches that come from the host.
class Runner {
 public:
  // `fuse` is Tower's.
  Runner(Device& device, const Architecture& net, const Parameters& parameters,
         const Objective& objective, int64_t batch_size, bool fuse = false);

  int batch_size() const { return batch_size_; }

  // As those of a Task. Steps count from 1.
  void Send(const games::SampleBatch& samples, int64_t step) {
    batch_.Send(samples);
    network_.BeginStep(step);
  }
  void Step(double* metrics);
  void Pool(Exchange& exchange) { network_.Pool(batch_, exchange); }
  void Commit(const UpdateOutcome* outcome) { network_.Commit(outcome); }

  void Score(const games::SampleBatch& samples);
  // The means over what has been scored since the last call.
  Evaluation TakeScores();

  // Replaces the statistics of every batch norm with their average over whole batches that hold at
  // least `positions`. The order of the training data stays as it is. Every rank draws the same
  // batches, so they agree without talking.
  void Refresh(const games::TrainingData& data, int64_t positions);

 private:
  void AddL2(int64_t positions, double* metrics);

  Device& device_;
  double l2_;
  int batch_size_;
  std::unique_ptr<FrozenNetwork> teacher_;
  DeviceBatch batch_;
  Network network_;
  Buffer<double> scores_;
  int64_t scored_ = 0;
};

}  // namespace hone::policy
