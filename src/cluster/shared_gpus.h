#pragma once

#include "base/ranks.h"
#include "compute/device.h"

namespace hone {

// Collective. Counting GPUs would not do, since a launcher may show each rank another one.
void WarnOfSharedGpus(Ranks& ranks, Device& device);

}  // namespace hone
