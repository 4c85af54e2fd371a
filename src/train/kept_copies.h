#pragma once

#include <vector>

#include "optim/optimizer.h"

namespace hone {

// The copies of weights that a task has left to the update. They are trusted only from one step to
// the next: whenever the loop has waited for its steps, as it does before it validates or saves,
// they are checked and then made afresh.
class KeptCopies {
 public:
  explicit KeptCopies(Device& device) : device_(device) {}

  void Take(std::vector<WeightCopy> copies, Optimizer& optimizer);

  void BeforeStep();
  // For a stepper that is about to change the weights by itself.
  void Distrust() { trusted_ = false; }
  // Ends a run of steps, and fails if they have left a copy behind its weights.
  void Release();

 private:
  Device& device_;
  std::vector<WeightCopy> copies_;
  Buffer<double> stale_;
  bool trusted_ = false;
};

}  // namespace hone
