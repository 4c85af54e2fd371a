#pragma once

#include "nnet/model.h"
#include "nnue/architecture.h"

namespace hone::nnue {

// An untrained net, with the distributions that its style's own trainer starts from.
Model NewModel(const Architecture& net, uint64_t seed);

}  // namespace hone::nnue
