#pragma once

// Rounding within the float network, so that training sees what an engine's integers will compute.
// Gradients pass through it unchanged.

#include <cmath>

#include "compute/device.h"
#include "compute/matrix_kernels.h"

namespace hone::nnue {

// The multiples of 1 / scale. The default leaves every value as it is.
class Grid {
 public:
  Grid() = default;
  explicit Grid(double scale) : scale_(scale), step_(1 / scale) {}

  HONE_INLINE explicit operator bool() const { return scale_ != 0; }

  // Ties go to even, as in export.
  template <class Lane>
  HONE_INLINE Lane Nearest(const Lane& value) const {
    return *this ? Whole(value * scale_) * step_ : value;
  }

  template <class Lane>
  HONE_INLINE Lane Down(const Lane& value) const {
    if (!*this) return value;
    const Lane nearest = Nearest(value);
    return Select(nearest > value, nearest - step_, nearest);
  }

  HONE_INLINE float TowardZero(float value) const {
    return *this ? truncf(value * scale_) * step_ : value;
  }

 private:
  // Floats of this size have no fraction, so the sum rounds it away.
  template <class Lane>
  HONE_INLINE static Lane Whole(const Lane& value) {
    constexpr float kLarge = 0x1.8p23F;
    return (value + kLarge) - kLarge;
  }

  float scale_ = 0;
  float step_ = 0;
};

struct LayerGrids {
  Grid weights;
  Grid bias;
};

struct AddAndRoundOp {
  Matrix in;
  Matrix shared;
  Grid grid;
  Matrix out;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const Lane sum = Lane::Load(in.FloatRow(row) + col) + LoadShared<Lane>(shared, row, col);
    out.Store(row, col, grid.Nearest(sum));
  }
};

// AddShared, to the nearest point of the grid.
void AddAndRound(Device& device, const Matrix& in, const Matrix& shared, Grid grid,
                 const Matrix& out);

}  // namespace hone::nnue
