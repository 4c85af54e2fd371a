#pragma once

// Only for builds with kBuiltWithMpi. MPI itself ends the job when one of its calls fails.

#include <memory>

#include "cluster/cluster.h"

namespace hone::mpi {

// Starts MPI, the first time.
Cluster& Join(const JoinOptions& options);

// For arrays in host memory.
std::unique_ptr<Exchange> NewHostExchange(const Ranks& ranks);

}  // namespace hone::mpi
