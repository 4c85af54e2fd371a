#pragma once

#include <cstdint>

#include "base/random.h"

namespace hone::speech {

// What the random numbers of a step are drawn from.
struct StepKey {
  // The same on all ranks. A layer forks it by its node.
  Random random;
  // The number of this rank's first sequence among those of all ranks.
  uint32_t first_sequence;
};

}  // namespace hone::speech
