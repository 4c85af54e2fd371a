#pragma once

// One query's scores, read by a team (see ForEachRow in compute/map.h) in whole lanes.

#include <cfloat>
#include <cmath>

#include "compute/lane.h"
#include "compute/matrix.h"

namespace hone::kge {

template <class Lane, class Team>
struct ScoreRow {
  Team team;
  Matrix scores;
  int64_t row;
  int candidates;

  // A member visits the columns first(), first() + step()...
  HONE_INLINE int first() const { return team.rank() * Lane::kSize; }
  HONE_INLINE int step() const { return team.size() * Lane::kSize; }

  // Puts `filler` in the columns past the last candidate.
  HONE_INLINE Lane Masked(int col, const Lane& values, float filler) const {
    if (col + Lane::kSize <= candidates) return values;
    return Select(Lane::Iota() < static_cast<float>(candidates - col), values, Lane(filler));
  }
  HONE_INLINE Lane Load(int col) const { return scores.Load<Lane>(row, col); }
  HONE_INLINE float Score(int candidate) const {
    return Sum(scores.Load<typename Lane::Single>(row, candidate));
  }
  HONE_INLINE void SetScore(int candidate, float value) const {
    scores.Store(row, candidate, typename Lane::Single(value));
  }

  // In one reading: each member rescales its sum whenever it meets a new maximum. `own_sum` gets
  // this member's share of the sum of the scores, which also carries any NaN that Exp would drop.
  HONE_INLINE float LogSumExp(float& own_sum) const {
    float top = -FLT_MAX;
    Lane exponentials = 0.0F;
    Lane sums = 0.0F;
    for (int col = first(); col < candidates; col += step()) {
      const Lane loaded = Load(col);
      const Lane values = Masked(col, loaded, -FLT_MAX);
      if (const float largest = Largest(values); largest > top) {
        exponentials = exponentials * expf(top - largest);
        top = largest;
      }
      exponentials = exponentials + Exp(values - top);
      sums = sums + Masked(col, loaded, 0);
    }
    own_sum = Sum(sums);
    const float team_top = team.Max(top);
    return team_top + logf(team.Sum(Sum(exponentials) * expf(top - team_top)));
  }

  // LogSumExp for a team of one. It overwrites the scores with numbers that, times `share`, are
  // their softmax.
  HONE_INLINE float Exponentiate(float& sum, float& share) const {
    Lane tops = -FLT_MAX;
    Lane sums = 0.0F;
    for (int col = 0; col < candidates; col += Lane::kSize) {
      tops = Max(tops, Masked(col, Load(col), -FLT_MAX));
      sums = sums + Masked(col, Load(col), 0);
    }
    const float top = Largest(tops);
    Lane exponentials = 0.0F;
    for (int col = 0; col < candidates; col += Lane::kSize) {
      const Lane exponential = Masked(col, Exp(Load(col) - top), 0);
      scores.Store(row, col, exponential);
      exponentials = exponentials + exponential;
    }
    sum = Sum(sums);
    share = 1 / Sum(exponentials);
    return top + logf(Sum(exponentials));
  }
};

}  // namespace hone::kge
