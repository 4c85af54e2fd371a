#pragma once

// Rounding within the float network, so that training sees what an engine's integers will compute.
// Gradients pass through it unchanged.

#include <cmath>

#include "optim/fixed_point.h"

namespace hone::nnue {

// The multiples of 1 / scale. Nearest rounds ties as export does.
class Grid : public FixedPoint {
 public:
  using FixedPoint::FixedPoint;

  template <class Lane>
  HONE_INLINE Lane Down(const Lane& value) const {
    if (!*this) return value;
    const Lane nearest = Nearest(value);
    return Select(nearest > value, nearest - step(), nearest);
  }

  HONE_INLINE float TowardZero(float value) const {
    return *this ? truncf(value * scale()) * step() : value;
  }
};

struct LayerGrids {
  Grid weights;
  Grid bias;
};

}  // namespace hone::nnue
