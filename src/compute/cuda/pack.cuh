#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include "compute/lane.h"
#include "compute/matrix.h"

namespace hone::cuda {

// nvcc compiles operations for the host too, where it has no atomics and never runs them.
template <int kCount>
HONE_INLINE void AtomicAdd([[maybe_unused]] float* to,
                           [[maybe_unused]] const float (&values)[kCount]) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  if constexpr (kCount % 4 == 0) {
    for (int i = 0; i < kCount; i += 4) {
      atomicAdd(reinterpret_cast<float4*>(to + i),
                make_float4(values[i], values[i + 1], values[i + 2], values[i + 3]));
    }
  } else {
    for (int i = 0; i < kCount; ++i) atomicAdd(to + i, values[i]);
  }
#elif defined(__CUDA_ARCH__) || !defined(__CUDACC__)
  for (int i = 0; i < kCount; ++i) atomicAdd(to + i, values[i]);
#endif
}

// The hardware's own exponential takes two instructions, and is exact enough for a softmax. __expf
// would add three for results below 2^-126, which here are 0.
HONE_INLINE float QuickExp(float value) {
#ifdef __CUDA_ARCH__
  constexpr float kLog2OfE = 1.44269504F;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(value) : "f"(value * kLog2OfE));
  return value;
#else
  return expf(value);
#endif
}

HONE_INLINE float QuickInverseSqrt(float value) {
#ifdef __CUDA_ARCH__
  return rsqrtf(value);
#else
  return 1 / sqrtf(value);
#endif
}

// The Lane of compute/lane.h on a GPU: kLanes neighbouring elements in the registers of one thread.
template <int kLanes>
struct Pack {
  static constexpr int kSize = kLanes;
  static constexpr bool kHasHalf = true;
  using Single = Pack<1>;

  // The alignment makes the compiler move it 16 bytes at a time.
  template <class T>
  struct alignas(kLanes * sizeof(T) < 16 ? kLanes * sizeof(T) : 16) Stored {
    T values[kLanes];
  };

  struct Mask {
    HONE_INLINE Mask operator&(const Mask& other) const {
      return Fill<Mask>([&](int i) { return values[i] && other.values[i]; });
    }
    bool values[kLanes];
  };

  template <class Result = Pack, class Function>
  HONE_INLINE static Result Fill(const Function& element) {
    Result result;
#pragma unroll
    for (int i = 0; i < kLanes; ++i) result.values[i] = element(i);
    return result;
  }

  Pack() = default;
  HONE_INLINE Pack(float value) : Pack(Fill([=](int) { return value; })) {}
  HONE_INLINE float operator[](int i) const { return values[i]; }

  HONE_INLINE static Pack Load(const float* from) {
    const auto stored = *reinterpret_cast<const Stored<float>*>(from);
    return Fill([&](int i) { return stored.values[i]; });
  }
  HONE_INLINE static Pack Load(const Half* from) {
    const auto stored = *reinterpret_cast<const Stored<uint16_t>*>(from);
    return Fill([&](int i) { return __half2float(__half_raw{stored.values[i]}); });
  }
  HONE_INLINE static Pack Iota() {
    return Fill([](int i) { return static_cast<float>(i); });
  }
  HONE_INLINE static Pack Uniform(uint32_t first) {
    return Fill([=](int i) { return UniformOf(first + i); });
  }
  HONE_INLINE void Store(float* to) const {
    *reinterpret_cast<Stored<float>*>(to) = Fill<Stored<float>>([&](int i) { return values[i]; });
  }
  HONE_INLINE void Store(Half* to) const {
    *reinterpret_cast<Stored<uint16_t>*>(to) =
        Fill<Stored<uint16_t>>([&](int i) { return __half_raw(__float2half(values[i])).x; });
  }

  HONE_INLINE void AddTo(float* to) const { AtomicAdd(to, values); }

  using In = const Pack&;
  HONE_INLINE friend Pack operator+(In a, In b) {
    return Fill([&](int i) { return a[i] + b[i]; });
  }
  HONE_INLINE friend Pack operator-(In a, In b) {
    return Fill([&](int i) { return a[i] - b[i]; });
  }
  HONE_INLINE friend Pack operator*(In a, In b) {
    return Fill([&](int i) { return a[i] * b[i]; });
  }
  HONE_INLINE friend Pack operator/(In a, In b) {
    return Fill([&](int i) { return a[i] / b[i]; });
  }
  HONE_INLINE friend Pack operator-(In a) {
    return Fill([&](int i) { return -a[i]; });
  }
  HONE_INLINE friend Mask operator<(In a, In b) {
    return Fill<Mask>([&](int i) { return a[i] < b[i]; });
  }
  HONE_INLINE friend Mask operator>(In a, In b) { return b < a; }
  HONE_INLINE friend Mask operator==(In a, In b) {
    return Fill<Mask>([&](int i) { return a[i] == b[i]; });
  }
  HONE_INLINE friend Pack Select(const Mask& mask, In a, In b) {
    return Fill([&](int i) { return mask.values[i] ? a[i] : b[i]; });
  }
  HONE_INLINE friend Pack Min(In a, In b) {
    return Fill([&](int i) { return fminf(a[i], b[i]); });
  }
  HONE_INLINE friend Pack Max(In a, In b) {
    return Fill([&](int i) { return fmaxf(a[i], b[i]); });
  }
  HONE_INLINE friend Pack Abs(In a) {
    return Fill([&](int i) { return fabsf(a[i]); });
  }
  HONE_INLINE friend Pack Sign(In a) {
    return Fill([&](int i) { return a[i] == 0 ? 0.0F : copysignf(1.0F, a[i]); });
  }
  HONE_INLINE friend Pack Sqrt(In a) {
    return Fill([&](int i) { return sqrtf(a[i]); });
  }
  HONE_INLINE friend Pack RoughInverseSqrt(In a) {
    return Fill([&](int i) { return QuickInverseSqrt(a[i]); });
  }
  HONE_INLINE friend Pack Exp(In a) {
    return Fill([&](int i) { return QuickExp(a[i]); });
  }
  HONE_INLINE friend Pack Log(In a) {
    return Fill([&](int i) { return logf(a[i]); });
  }
  HONE_INLINE friend Pack Log1p(In a) {
    return Fill([&](int i) { return log1pf(a[i]); });
  }
  HONE_INLINE friend Pack Sin(In a) {
    return Fill([&](int i) { return sinf(a[i]); });
  }
  HONE_INLINE friend Pack Cos(In a) {
    return Fill([&](int i) { return cosf(a[i]); });
  }
  HONE_INLINE friend float Largest(In a) {
    float largest = a[0];
#pragma unroll
    for (int i = 1; i < kLanes; ++i) largest = fmaxf(largest, a[i]);
    return largest;
  }
  HONE_INLINE friend float Sum(In a) {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < kLanes; ++i) sum += a[i];
    return sum;
  }

  float values[kLanes];
};

}  // namespace hone::cuda
