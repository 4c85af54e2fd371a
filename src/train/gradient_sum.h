#pragma once

#include <vector>

#include "cluster/exchange.h"
#include "optim/parameters.h"

namespace hone {

// Sums a step's gradients over the ranks. On a GPU they go in buckets, from the last tensor to the
// first, each as soon as the backward pass has finished it.
class GradientSum {
 public:
  struct Options {
    // Each rank gets only the sums that it owns.
    bool to_owners = false;
    // They travel as 16-bit numbers.
    bool narrow = false;
  };

  GradientSum(Device& device, Parameters& parameters, Exchange& exchange, Options options);

  // Runs a backward pass, and notes where in the device's queue each bucket is complete. It may be
  // replayed.
  void Watch(FunctionRef<void()> backward);
  // These follow it, on every step. Other collectives may go between them.
  void Start();
  void Finish();

 private:
  void CloseBucketsFrom(int64_t offset);
  DeviceArray Travelling(Share part) const;

  Device& device_;
  Parameters& parameters_;
  Exchange& exchange_;
  bool to_owners_;
  Buffer<Bfloat16> narrow_;
  std::vector<Share> buckets_;
  size_t closed_ = 0;
};

}  // namespace hone
