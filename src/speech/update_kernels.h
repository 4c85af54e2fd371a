#pragma once

// The passes of Preconditioner, whose header explains the letters, and of OrthonormalConstraint.

#include <cmath>

#include "compute/lane.h"
#include "compute/matrix.h"
#include "optim/update_outcome.h"

namespace hone::speech {

struct SquaresOp {
  Matrix in;

  template <class Lane>
  HONE_INLINE Lane At(int64_t row, int col) const {
    const Lane value = Lane::Load(in.FloatRow(row) + col);
    return value * value;
  }
};

// Completes H with the share of the column of ones, and sums its squares and itself.
struct ProjectionSumsOp {
  Matrix projection;
  const float* of_ones;  // Null if there is no such column.

  template <class Lane>
  HONE_INLINE Terms<Lane, 2> At(int64_t row, int col) const {
    float* place = projection.FloatRow(row) + col;
    Lane value = Lane::Load(place);
    if (of_ones != nullptr) {
      value = value + Lane::Load(of_ones + col);
      value.Store(place);
    }
    return {{value * value, value}};
  }
};

// Adds the sums of all tiles to the first's.
struct AddTilesOp {
  double* sums;
  int64_t tiles;
  int width;

  HONE_INLINE void operator()(int64_t col) const {
    for (int64_t tile = 1; tile < tiles; ++tile) sums[col] += sums[tile * width + col];
  }
};

// Completes a symmetric matrix from its upper triangle, and sums its diagonal.
struct MirrorOp {
  Matrix square;

  HONE_INLINE float operator()(int64_t row) const {
    for (int col = 0; col < row; ++col) square.FloatRow(row)[col] = square.FloatRow(col)[row];
    return square.FloatRow(row)[row];
  }
};

struct ColumnDotsOp {
  Matrix left;
  Matrix right;

  template <class Lane>
  HONE_INLINE Terms<Lane, 1> At(int64_t row, int col) const {
    return {{Lane::Load(left.FloatRow(row) + col) * Lane::Load(right.FloatRow(row) + col)}};
  }
};

// Finds |X| / |X'|. Outside the basis X' is X, and along each of its columns X' is (1 - e) H.
struct FindScaleOp {
  const double* projection_squares;
  const double* squares;
  double ones;
  const float* damping;
  int rank;
  float* scale;

  HONE_INLINE void operator()(int64_t /*index*/) const {
    const double whole = *squares + ones;
    double outside = whole;
    double inside = 0;
    for (int col = 0; col < rank; ++col) {
      const double kept = 1.0 - damping[col];
      outside -= projection_squares[col];
      inside += projection_squares[col] * kept * kept;
    }
    *scale = whole == 0 ? 1 : sqrt(whole / (fmax(outside, 0.0) + inside));
  }
};

// The row of X'H that belongs to the column of ones.
struct OnesRowOp {
  const double* projection_sums;
  float* row;

  HONE_INLINE void operator()(int64_t col) const { row[col] = projection_sums[col]; }
};

// Turns X'H into K.
struct BlendBasisOp {
  Matrix product;
  Matrix basis;
  const float* variances;
  float of_product;
  float of_basis;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    float* place = product.FloatRow(row) + col;
    const Lane past = Lane::Load(basis.FloatRow(row) + col) * Lane::Load(variances + col);
    (Lane::Load(place) * of_product + past * of_basis).Store(place);
  }
};

// Turns coordinates in the basis into those of the part that is to be taken away.
struct DampOp {
  Matrix coordinates;
  const float* damping;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    float* place = coordinates.FloatRow(row) + col;
    (-Lane::Load(place) * Lane::Load(damping + col)).Store(place);
  }
};

struct RescaleOp {
  Matrix gradient;
  const float* scales;  // Of the two sides.

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    float* place = gradient.FloatRow(row) + col;
    (Lane::Load(place) * (scales[0] * scales[1])).Store(place);
  }
};

// Turns P = M M' into the matrix whose product with M is the step: down the gradient of
// |P - scale^2 I|^2, at the rate at which it converges quadratically.
struct ConstraintStepOp {
  static constexpr double kSmallestTrace = 1e-15;

  Matrix gram;
  float scale;
  // Of P, if the scale floats.
  const double* trace;
  const double* squares;
  const UpdateOutcome* outcome;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    float* place = gram.FloatRow(row) + col;
    if (outcome->skip || (scale < 0 && *trace < kSmallestTrace)) {
      return Lane(0.0F).Store(place);
    }
    float target = scale * scale;
    float speed = 0.5F;
    if (scale < 0) {
      // This target makes the step orthogonal to M. Far from it, a full step could diverge.
      target = *squares / *trace;
      const double spread = target * gram.rows / *trace;
      speed *= spread > 1.1 ? 0.25F : spread > 1.02 ? 0.5F : 1.0F;
    }
    const Lane diagonal =
        Select(Lane::Iota() == Lane(static_cast<float>(row - col)), Lane(target), Lane(0.0F));
    ((diagonal - Lane::Load(place)) * (speed / target)).Store(place);
  }
};

}  // namespace hone::speech
