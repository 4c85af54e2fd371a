#pragma once

#include <string>

#include "base/build_config.h"
#include "support/testing.h"

namespace hone::testing {

// What to put before a command, to run it as so many ranks, on loopback.
std::string Mpirun(int ranks);

}  // namespace hone::testing

#define SKIP_WITHOUT_MPI()                                   \
  do {                                                       \
    SKIP_UNLESS(::hone::kBuiltWithMpi, "MPI in this build"); \
    SKIP_WITHOUT_PROGRAM("mpirun");                          \
  } while (false)
