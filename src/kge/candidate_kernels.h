#pragma once

// The mathematics of candidates.h, apart from the matrix products.

#include "kge/embedding.h"

namespace hone::kge {

struct CopyCandidatesOp {
  Table table;
  int use;
  Matrix copy;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    copy.Store(row, col, table.Read<Lane>(row, col, use, row));
  }
};

struct CopyCandidatesBackwardOp {
  Table table;
  int use;
  Matrix copy_gradients;

  // Each element has one owner, so this needs no atomic add.
  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const Lane own =
        copy_gradients.Load<Lane>(row, col) * table.dropout.Factor<Lane>(use, row, col);
    table.gradients.Store(row, col, table.gradients.Load<Lane>(row, col) + own);
  }
};

// Distances are summed from differences, since |a|^2 + |b|^2 - 2ab loses the small ones.
struct Differences {
  Matrix vectors;
  Matrix candidates;
  int half;
  int norm;

  // The candidates are RotatE's angles, and a vector is a subject followed by an object.
  HONE_INLINE bool rotates() const { return vectors.cols > candidates.cols; }

  template <class Lane>
  HONE_INLINE Pair<Lane> Vector(int64_t query, int col) const {
    return Pair<Lane>::Load(vectors, query, col, half);
  }
  template <class Lane>
  HONE_INLINE Pair<Lane> Candidate(int64_t candidate, int col) const {
    const auto stored = Pair<Lane>::Load(candidates, candidate, col, half);
    return rotates() ? Pair<Lane>::OfAngle(stored.low) : stored;
  }
  template <class Lane>
  HONE_INLINE Pair<Lane> Difference(int64_t query, const Pair<Lane>& candidate, int col) const {
    const Pair<Lane> vector = Vector<Lane>(query, col);
    return rotates() ? vector * candidate - Vector<Lane>(query, col + 2 * half)
                     : vector - candidate;
  }

  // The gradient of a difference, with subgradient 0 at 0. For L2, `slope` has been divided by the
  // distance.
  template <class Lane>
  HONE_INLINE Pair<Lane> Gradient(const Pair<Lane>& difference, float slope) const {
    if (norm == 2) return difference.Scaled(-slope);
    const Lane zero = 0.0F;
    if (vectors.cols == half) {
      const Lane if_not_above = Select(difference.low < zero, Lane(slope), zero);
      return {Select(difference.low > zero, Lane(-slope), if_not_above), zero};
    }
    const Lane modulus = Sqrt(difference.SquaredModulus());
    return difference.Scaled(Select(modulus > zero, Lane(-slope) / modulus, zero));
  }
};

// Its rows are all pairs of a query and a candidate.
struct DistanceTermsOp : Differences {
  template <class Lane>
  HONE_INLINE Lane At(int64_t pair, int col) const {
    const int64_t query = pair / candidates.rows;
    const Pair<Lane> difference =
        Difference(query, Candidate<Lane>(pair - query * candidates.rows, col), col);
    if (norm == 2) return difference.SquaredModulus();
    return vectors.cols == half ? Abs(difference.low) : Sqrt(difference.SquaredModulus());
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
      if (rotates()) unrotated = unrotated + gradient * candidate.Conjugate();
    }
    if (!rotates()) return sum.Store(gradients, query, col, half);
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
      sum = rotates() ? sum + gradient * Vector<Lane>(query, col).Conjugate() : sum - gradient;
    }
    if (rotates()) sum = candidate.AngleGradient(sum);
    if (add) sum = sum + Pair<Lane>::Load(gradients, index, col, half);
    sum.Store(gradients, index, col, half);
  }
};

}  // namespace hone::kge
