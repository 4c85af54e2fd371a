#pragma once

// The mathematics of comparison.h, apart from the matrix products.

#include <cfloat>

#include "kge/embedding.h"

namespace hone::kge {

// |z| and 1 / |z| by one step of Newton's, which costs less than a root and a division. The step
// ends by halving, which is left to the caller, who may do it once for a whole sum.
template <class Lane>
class DoubledModulus {
 public:
  // FLT_MIN keeps the inverse finite, so at 0 both the modulus and the direction are 0.
  HONE_INLINE explicit DoubledModulus(const Pair<Lane>& complex)
      : rough_inverse_(RoughInverseSqrt(complex.SquaredModulus() + FLT_MIN)),
        rough_(complex.SquaredModulus() * rough_inverse_),
        correction_(Lane(3.0F) - rough_ * rough_inverse_) {}

  // 2 |z|
  HONE_INLINE Lane Value() const { return rough_ * correction_; }
  // 2 numerator / |z|
  HONE_INLINE Lane Dividing(float numerator) const {
    return rough_inverse_ * numerator * correction_;
  }

 private:
  Lane rough_inverse_;
  Lane rough_;
  Lane correction_;
};

template <class Lane>
HONE_INLINE Lane Modulus(const Lane& real) {
  return Abs(real);
}
template <class Lane>
HONE_INLINE Lane Modulus(const Pair<Lane>& complex) {
  return DoubledModulus<Lane>(complex).Value() * 0.5F;
}

// A step of `length` from `from` towards `to`, or none if they are equal. It is the gradient of
// -length |from - to|.
template <class Lane>
HONE_INLINE Lane Towards(const Lane& to, const Lane& from, float length) {
  return Sign(to - from) * length;
}
template <class Lane>
HONE_INLINE Pair<Lane> Towards(const Pair<Lane>& to, const Pair<Lane>& from, float length) {
  return (to - from).Scaled(DoubledModulus<Lane>(to - from).Dividing(0.5F * length));
}

struct SquaresOp {
  Matrix matrix;

  template <class Lane>
  HONE_INLINE Lane At(int64_t row, int col) const {
    const Lane value = matrix.Load<Lane>(row, col);
    return value * value;
  }
};

// Turns dot products into scores, by way of |v|^2 + |c|^2 - 2 v.c.
struct L2FromProductsOp {
  // Below this share of |v|^2 + |c|^2 that has lost more than four bits, and the differences are
  // summed instead.
  static constexpr float kNear = 1.0F / 16;

  Matrix vectors;
  Matrix candidates;
  const float* vector_squares;
  const float* candidate_squares;
  Matrix scores;
  // Empty if there is no backward pass.
  Matrix distances;
  // Whether vectors and candidates may be read in whole lanes.
  bool in_lanes;

  template <class Lane>
  HONE_INLINE float SquaredDistance(const float* vector, const float* candidate) const {
    Lane sums = 0.0F;
    int col = 0;
    for (; in_lanes && col + Lane::kSize <= vectors.cols; col += Lane::kSize) {
      const Lane difference = Lane::Load(vector + col) - Lane::Load(candidate + col);
      sums = sums + difference * difference;
    }
    float sum = Sum(sums);
    for (; col < vectors.cols; ++col) {
      sum += (vector[col] - candidate[col]) * (vector[col] - candidate[col]);
    }
    return sum;
  }

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    float* const cells = scores.FloatRow(row);
    const Lane both = Lane::Load(candidate_squares + col) + vector_squares[row];
    Lane squared = both - Lane::Load(cells + col) * 2.0F;
    if (Largest(both * kNear - squared) > 0) {
      squared.Store(cells + col);
      for (int at = col; at < col + Lane::kSize && at < candidates.rows; ++at) {
        if (cells[at] >= (candidate_squares[at] + vector_squares[row]) * kNear) continue;
        cells[at] = SquaredDistance<Lane>(vectors.FloatRow(row), candidates.FloatRow(at));
      }
      squared = Lane::Load(cells + col);
    }
    const Lane distance = Sqrt(squared);
    (-distance).Store(cells + col);
    if (distances) distances.Store(row, col, distance);
  }
};

// Divides the scores' gradients by the L2 distances.
struct L2WeightsOp {
  // A distance below this share of the vector's length counts as zero, where the subgradient is 0:
  // products could not resolve its direction.
  static constexpr float kCoincident = 1e-5F;

  Matrix slopes;
  Matrix distances;
  const float* vector_squares;

  template <class Lane>
  HONE_INLINE Lane At(int64_t row, int col) const {
    const Lane distance = distances.Load<Lane>(row, col);
    const Lane weight =
        Select(distance * distance > kCoincident * kCoincident * vector_squares[row],
               slopes.Load<Lane>(row, col) / distance, Lane(0.0F));
    slopes.Store(row, col, weight);
    return weight;
  }
};

// total[row] -= weights[row] * rows[row].
template <class Weight>
struct SubtractRowsOp {
  Matrix rows;
  const Weight* weights;
  Matrix total;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const auto weight = static_cast<float>(weights[row]);
    total.Store(row, col, total.Load<Lane>(row, col) - rows.Load<Lane>(row, col) * weight);
  }
};

// What the operations share with which RotatE predicts relations. The candidates are angles, and a
// vector is a subject followed by an object.
struct Differences {
  Matrix vectors;
  Matrix candidates;
  int half;
  int norm;

  template <class Lane>
  HONE_INLINE Pair<Lane> Vector(int64_t query, int col) const {
    return Pair<Lane>::Load(vectors, query, col, half);
  }
  template <class Lane>
  HONE_INLINE Pair<Lane> Candidate(int64_t candidate, int col) const {
    return Pair<Lane>::OfAngle(candidates.Load<Lane>(candidate, col));
  }
  template <class Lane>
  HONE_INLINE Pair<Lane> Difference(int64_t query, const Pair<Lane>& candidate, int col) const {
    return Vector<Lane>(query, col) * candidate - Vector<Lane>(query, col + 2 * half);
  }

  // The gradient of a difference, with subgradient 0 at 0. For L2, `slope` has been divided by the
  // distance.
  template <class Lane>
  HONE_INLINE Pair<Lane> Gradient(const Pair<Lane>& difference, float slope) const {
    if (norm == 2) return difference.Scaled(-slope);
    return Towards(Pair<Lane>::Zero(), difference, slope);
  }
};

// Its rows are all pairs of a query and a candidate.
struct DistanceTermsOp : Differences {
  template <class Lane>
  HONE_INLINE Lane At(int64_t pair, int col) const {
    const int64_t query = pair / candidates.rows;
    const Pair<Lane> difference =
        Difference(query, Candidate<Lane>(pair - query * candidates.rows, col), col);
    return norm == 2 ? difference.SquaredModulus() : Modulus(difference);
  }
};

// Forward, turns the sums of those terms into scores. Backward, divides the scores' gradients by
// the L2 distances.
struct FinishDistanceOp {
  Matrix sums;
  Matrix scores;
  int norm;
  bool backward;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const Lane sum = sums.Load<Lane>(row, col);
    const Lane distance = norm == 2 ? Sqrt(sum) : sum;
    if (!backward) return scores.Store(row, col, -distance);
    scores.Store(row, col,
                 Select(distance > 0.0F, scores.Load<Lane>(row, col) / distance, Lane(0.0F)));
  }
};

struct DistanceByVectorOp : Differences {
  Matrix slopes;
  Matrix gradients;

  template <class Lane>
  HONE_INLINE void At(int64_t query, int col) const {
    auto sum = Pair<Lane>::Zero();
    auto unrotated = Pair<Lane>::Zero();
    for (int64_t index = 0; index < candidates.rows; ++index) {
      const Pair<Lane> candidate = Candidate<Lane>(index, col);
      const Pair<Lane> gradient =
          Gradient(Difference(query, candidate, col), slopes.FloatRow(query)[index]);
      sum = sum + gradient;
      unrotated = unrotated + gradient * candidate.Conjugate();
    }
    unrotated.Store(gradients, query, col, half);
    sum.Scaled(-1.0F).Store(gradients, query, col + 2 * half, half);
  }
};

struct DistanceByCandidateOp : Differences {
  Matrix slopes;
  Matrix gradients;
  bool add;

  template <class Lane>
  HONE_INLINE void At(int64_t index, int col) const {
    const Pair<Lane> candidate = Candidate<Lane>(index, col);
    auto sum = Pair<Lane>::Zero();
    for (int64_t query = 0; query < vectors.rows; ++query) {
      const Pair<Lane> gradient =
          Gradient(Difference(query, candidate, col), slopes.FloatRow(query)[index]);
      sum = sum + gradient * Vector<Lane>(query, col).Conjugate();
    }
    sum = candidate.AngleGradient(sum);
    if (add) sum = sum + Pair<Lane>::Load(gradients, index, col, half);
    sum.Store(gradients, index, col, half);
  }
};

}  // namespace hone::kge
