#pragma once

// Instructions that CUDA C++ lacks. All threads of a warp call LoadLeft and MultiplyAdd together.
// In a fragment, `group` is a thread's place in its warp / 4, `member` is that place % 4, and a
// word holds two neighbouring 16-bit numbers.

#include <cuda_runtime.h>

#include <cstdint>

#ifndef __CUDACC__
#include <emulated_ptx.h>
#endif

namespace hone::cuda {

// Of 16 rows and 16 inner columns: words[i] is at row group + 8 * (i % 2), and at column
// 2 * member + 8 * (i / 2).
struct LeftFragment {
  uint32_t words[4];
};

// Of 16 inner rows and 8 columns: words[i] is at row 2 * member + 8 * i, and at column group.
struct RightFragment {
  uint32_t words[2];
};

// Of 16 rows and 8 columns: values[i] is at row group + 8 * (i / 2), and at column
// 2 * member + i % 2.
struct SumFragment {
  float values[4];
};

// The thread at `place` points to the 8 numbers of row place % 16 from column place / 16 * 8, which
// are in shared memory and aligned to 16 bytes.
__device__ __forceinline__ LeftFragment LoadLeft(const void* eight) {
  LeftFragment left;
#ifdef __CUDACC__
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(left.words[0]), "=r"(left.words[1]), "=r"(left.words[2]), "=r"(left.words[3])
               : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(eight)))
               : "memory");
#else
  cuda_emulator::LoadMatrices(eight, left.words);
#endif
  return left;
}

__device__ __forceinline__ void MultiplyAdd(const LeftFragment& left, const RightFragment& right,
                                            SumFragment& sum) {
#ifdef __CUDACC__
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sum.values[0]), "+f"(sum.values[1]), "+f"(sum.values[2]), "+f"(sum.values[3])
      : "r"(left.words[0]), "r"(left.words[1]), "r"(left.words[2]), "r"(left.words[3]),
        "r"(right.words[0]), "r"(right.words[1]));
#else
  cuda_emulator::MultiplyFragments(left.words, right.words, sum.values);
#endif
}

// Starts to move 16 aligned bytes from global to shared memory, past the registers and L1.
__device__ __forceinline__ void StartCopy(void* to, const void* from) {
#ifdef __CUDACC__
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
               :
               : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(to))),
                 "l"(__cvta_generic_to_global(from))
               : "memory");
#else
  cuda_emulator::StartCopy(to, from);
#endif
}

// The thread then sees what its own copies brought. Other threads see it after a barrier.
__device__ __forceinline__ void AwaitCopies() {
#ifdef __CUDACC__
  asm volatile("cp.async.wait_all;" ::: "memory");
#else
  cuda_emulator::AwaitCopies();
#endif
}

// The block's memory in a kernel that Launch<T> starts.
template <class T>
__device__ __forceinline__ T& DynamicShared() {
#ifdef __CUDACC__
  extern __shared__ __align__(128) unsigned char dynamic_shared[];
  return *reinterpret_cast<T*>(dynamic_shared);
#else
  return *static_cast<T*>(cuda_emulator::DynamicShared(sizeof(T)));
#endif
}

}  // namespace hone::cuda
