#pragma once

#include <memory>

#include "cluster/exchange.h"
#include "compute/device.h"

namespace hone::cuda {

// Collective. Only for builds with kBuiltWithNccl.
std::unique_ptr<Exchange> NewNcclExchange(Ranks& ranks, Device& gpu);

}  // namespace hone::cuda
