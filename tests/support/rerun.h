#pragma once

namespace hone::testing {

// Runs the present test again under mpirun, and fails it if any rank does. There JoinCluster gives
// the ranks, and here null.
void RerunAsRanks(int ranks);

}  // namespace hone::testing
