#pragma once

// MPI without its obsolete C++ interface.
#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <algorithm>
#include <cstdint>

#include "base/function_ref.h"

namespace hone::mpi {

// MPI counts with an int.
inline void ForEachPiece(int64_t size, FunctionRef<void(int64_t first, int count)> action) {
  constexpr int64_t kLargest = 1 << 30;
  for (int64_t first = 0; first < size; first += kLargest) {
    action(first, static_cast<int>(std::min(kLargest, size - first)));
  }
}

}  // namespace hone::mpi
