#pragma once

#include <string>
#include <vector>

#include "speech/network.h"

namespace hone::speech {

// What the examples of a minibatch ask of the network.
struct Request {
  std::vector<WantedOutput> outputs = {};
  // The same only when Objective::Run will queue the same work on the same buffers.
  uint64_t shape = 0;
  // What the sums are over.
  double frames = 0;
};

// Turns a network's outputs into a loss and its gradients.
class Objective {
 public:
  virtual ~Objective() = default;

  // The names of its sums, the loss first.
  virtual std::vector<std::string> metrics() const = 0;
  // Checks the supervision, naming the example that is wrong, and queues its upload.
  virtual Request Load(const kaldi::Minibatch& minibatch) = 0;
  // Adds to the sums on the device. `network` has computed the outputs that Load asked for.
  virtual void Run(const Network& network, bool with_gradients, double* sums) = 0;
};

}  // namespace hone::speech
