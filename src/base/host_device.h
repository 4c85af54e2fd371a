#pragma once

// HONE_HOST_DEVICE marks code that the CPU and the GPU share. HONE_INLINE also forces inlining,
// which lets such code take on the instruction set of the SIMD loop that calls it. A lambda in
// such code needs HONE_LAMBDA before its body.
#ifdef __CUDACC__
#define HONE_HOST_DEVICE __host__ __device__
#define HONE_INLINE __host__ __device__ __forceinline__
#define HONE_LAMBDA
#else
#define HONE_HOST_DEVICE
#define HONE_INLINE __attribute__((always_inline)) inline
#define HONE_LAMBDA __attribute__((always_inline))
#endif

// Before a loop of a few turns whose array must live in registers.
#ifdef __CUDA_ARCH__
#define HONE_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define HONE_UNROLL
#else
#define HONE_UNROLL _Pragma("GCC unroll 8")
#endif
