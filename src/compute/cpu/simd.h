#pragma once

// GCC 12 takes the deliberately undefined operands in its own AVX-512 header for mistakes.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#define HWY_TARGET_INCLUDE "compute/cpu/lanes_inl.h"
#include <hwy/foreach_target.h>

#include "compute/cpu/lanes_inl.h"
#pragma GCC diagnostic pop

#include "compute/cpu/instruction_set.h"

namespace hone::cpu {

// Calls body<Lane>() with the widest Lane of this machine: Vectorized([&]<class Lane>() {...}).
template <class Body>
void Vectorized(const Body& body) {
  const FlushDenormals flush;
#if HWY_TARGETS & HWY_AVX3
  if (UsingAvx512()) return N_AVX3::Run(body);
#endif
  HWY_STATIC_DISPATCH(Run)(body);
}

}  // namespace hone::cpu
