#pragma once

#include <string>
#include <vector>

#include "base/build_config.h"
#include "support/testing.h"

namespace hone::testing {

// What to put before a command, to run it as so many ranks, on loopback.
std::string Mpirun(int ranks);

// The largest absolute difference between the F32 tensors of two safetensors files, without those
// whose names contain one of `left_out`. It is infinite if a value is not finite. Throws if the
// files have different tensors, or none to compare.
double LargestDifference(const std::string& path_a, const std::string& path_b,
                         const std::vector<std::string>& left_out = {});

}  // namespace hone::testing

#define SKIP_WITHOUT_MPI()                                   \
  do {                                                       \
    SKIP_UNLESS(::hone::kBuiltWithMpi, "MPI in this build"); \
    SKIP_WITHOUT_PROGRAM("mpirun");                          \
  } while (false)
