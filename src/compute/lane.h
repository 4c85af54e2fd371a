#pragma once

// Mathematics is written once, on a Lane: a few neighbouring floats that are a SIMD vector on the
// CPU (cpu/lanes_inl.h) and the registers of one thread on a GPU (cuda/pack.cuh). A Lane has
//
//   Lane(float), Lane::Load(pointer), lane.Store(pointer), lane.AddTo(pointer)
//   Lane::kSize, and Lane::Single, the Lane of one float
//   + - * /, unary -, and < > == giving a mask, with & on masks
//   Select(mask, a, b), Min, Max, Abs, Sqrt, and Sum(lane) giving a float
//
// Mark such code HONE_INLINE.

#include <cstdint>

#include "base/host_device.h"

namespace hone {

// The elements that an operation visits.
struct Extent {
  int64_t rows;
  int cols;
};

template <class Lane>
HONE_INLINE Lane Clamp(const Lane& value, float low, float high) {
  // Min and Max may drop a NaN, which must reach the loss to be noticed.
  return Select(value < low, Lane(low), Select(value > high, Lane(high), value));
}

}  // namespace hone
