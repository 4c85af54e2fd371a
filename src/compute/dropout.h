#pragma once

#include "compute/lane.h"

namespace hone {

// For the counters first, first + 1...: 0 where the element is dropped, else 1 / (1 - rate).
template <class Lane>
HONE_INLINE Lane DropoutFactor(float rate, uint32_t first) {
  return Select(Lane::Uniform(first) < rate, Lane(0.0F), Lane(1 / (1 - rate)));
}

}  // namespace hone
