#pragma once

// The instructions of compute/cuda/ptx.cuh. Threads exchange their parts of a fragment as a warp
// does, so a wrong layout gives wrong numbers, and a call that only some of them make aborts.

#include <cstddef>
#include <cstdint>

namespace cuda_emulator {

void LoadMatrices(const void* row, uint32_t (&words)[4]);
void MultiplyFragments(const uint32_t (&left)[4], const uint32_t (&right)[2], float (&sums)[4]);

// The destination holds NaNs until the wait, and only then is the source read.
void StartCopy(void* to, const void* from);
void AwaitCopies();

}  // namespace cuda_emulator

// NOLINTNEXTLINE(readability-identifier-naming): the name is NVIDIA's.
float __shfl_xor_sync(unsigned threads, float value, int distance);
