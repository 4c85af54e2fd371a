#pragma once

#include "base/function_ref.h"
#include "base/ranks.h"

namespace hone::testing {

// Runs `body` on a thread for each rank, with collectives that need no MPI. If a rank throws, the
// others stop at their next collective, and the exception is rethrown here.
void OnThreadRanks(int size, FunctionRef<void(Ranks&)> body);

}  // namespace hone::testing
