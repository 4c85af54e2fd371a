#pragma once

#include "nnet/model.h"
#include "nnue/architecture.h"

namespace hone::nnue {

// An untrained net, with the starting values that its style's own trainer gives it.
Model NewModel(const Architecture& net, uint64_t seed);

}  // namespace hone::nnue
