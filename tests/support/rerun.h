#pragma once

#include "base/ranks.h"
#include "support/ranks.h"

namespace hone::testing {

// Runs the present test again under mpirun, and fails it if any rank does. There JoinCluster gives
// the ranks, and here null.
void RerunAsRanks(int ranks);

// NCCL lets ranks share a GPU if it takes them for different machines.
void AllowSharedGpu(const Ranks& ranks);

}  // namespace hone::testing

#define SKIP_WITHOUT_EXCHANGE(device) \
  SKIP_WITHOUT_MPI();                 \
  SKIP_UNLESS(::hone::kBuiltWithNccl || !(device).is_gpu(), "NCCL in this build")
