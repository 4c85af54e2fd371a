#pragma once

#include "kaldi/network.h"
#include "optim/parameters.h"

namespace hone::speech {

// A network that gives the same outputs in Pass::kInference for less work, and cannot learn. Its
// affine components are all fixed, and have absorbed the batch norms and LDA transforms before
// them.
struct FrozenNetwork {
  FrozenNetwork(Device& device, kaldi::Network original);

  kaldi::Network description;
  // Only statistics.
  Parameters parameters;
};

}  // namespace hone::speech
