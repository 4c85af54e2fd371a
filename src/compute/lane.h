#pragma once

// Mathematics is written once, on a Lane: a few neighbouring floats that are a SIMD vector on the
// CPU (cpu/lanes_inl.h) and the registers of one thread on a GPU (cuda/pack.cuh). A Lane has
//
//   Lane(float), Lane::Load(pointer), lane.Store(pointer), lane.AddTo(pointer)
//   Lane::kSize, and Lane::Single, the Lane of one float
//   + - * /, unary -, and < > == giving a mask, with & on masks
//   Select(mask, a, b), Min, Max, Abs, Sqrt, Exp, Log, Log1p, Sin, Cos
//   Sign, which is 0 at 0, and RoughInverseSqrt, which has at least 11 good bits
//   Sum(lane) and Largest(lane), giving a float
//   Lane::Iota(), which is 0, 1, 2...
//   Lane::Uniform(first), which is UniformOf(first), UniformOf(first + 1)...
//
// Mark such code HONE_INLINE.

#include <cstdint>
#include <utility>

#include "base/host_device.h"

namespace hone {

// The elements that an operation visits.
struct Extent {
  int64_t rows;
  int cols;
  // False where a view's start or stride may break the rule of 8 elements (see Map).
  bool aligned = true;

  bool InEights() const { return aligned && cols % 8 == 0; }
};

// What an operation of SumColumns returns: a term of each of its sums.
template <class Lane, int kCount>
struct Terms {
  static constexpr int kSums = kCount;
  Lane of[kCount];
};

// The sums of op.At over the rows first, first + step... before `end`, of which there is one at
// least.
template <class Lane, class Op>
HONE_INLINE auto SumDown(const Op& op, int64_t first, int64_t end, int step, int col) {
  auto total = op.template At<Lane>(first, col);
  for (int64_t row = first + step; row < end; row += step) {
    const auto terms = op.template At<Lane>(row, col);
    HONE_UNROLL
    for (int sum = 0; sum < total.kSums; ++sum) total.of[sum] = total.of[sum] + terms.of[sum];
  }
  return total;
}

template <class Lane, class Op>
inline constexpr int kSumsOf = decltype(std::declval<const Op&>().template At<Lane>(0, 0))::kSums;

// The multipliers of Chris Wellons's lowbias32 hash.
inline constexpr uint32_t kFirstScrambler = 0x7feb352d;
inline constexpr uint32_t kSecondScrambler = 0x846ca68b;

// A random number in [0, 1) that depends on the counter alone, and is the same on every device.
HONE_INLINE float UniformOf(uint32_t counter) {
  counter = (counter ^ (counter >> 16)) * kFirstScrambler;
  counter = (counter ^ (counter >> 15)) * kSecondScrambler;
  return static_cast<float>(counter >> 8) * 0x1p-24F;
}

// Safe from any thread of either device; being whole, the sum does not depend on their order.
HONE_INLINE void CountAtomically(uint64_t* counter, uint64_t amount) {
#ifdef __CUDA_ARCH__
  atomicAdd(reinterpret_cast<unsigned long long*>(counter), amount);
#else
  __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
#endif
}

template <class Lane>
HONE_INLINE Lane Clamp(const Lane& value, float low, float high) {
  // Min and Max may drop a NaN, which must reach the loss to be noticed.
  return Select(value < low, Lane(low), Select(value > high, Lane(high), value));
}

}  // namespace hone
