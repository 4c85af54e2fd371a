#pragma once

// Rows of any width for the operations of ForEachRow (see compute/map.h).

#include <cfloat>
#include <cmath>

#include "compute/lane.h"
#include "compute/matrix.h"

namespace hone {

// Deals the columns of a row to the members of a team. A visitor,
// []<class L>(int col) HONE_LAMBDA {...}, gets whole lanes as far as they go, then single elements.
template <class Lane, class Team>
struct TeamRow {
  Team team;
  int cols;
  // False if the matrices are not aligned() and this is a GPU.
  bool in_lanes;

  template <class Visitor>
  HONE_INLINE void ForEach(const Visitor& visit) const {
    const int whole = in_lanes ? cols - cols % Lane::kSize : 0;
    for (int col = team.rank() * Lane::kSize; col < whole; col += team.size() * Lane::kSize) {
      visit.template operator()<Lane>(col);
    }
    for (int col = whole + team.rank(); col < cols; col += team.size()) {
      visit.template operator()<typename Lane::Single>(col);
    }
  }

  // Of what the visitor returns, over the whole row.
  template <class Visitor>
  HONE_INLINE float SumOf(const Visitor& visit) const {
    Lane wide = 0.0F;
    float single = 0;
    ForEach([&]<class L>(int col) HONE_LAMBDA {
      if constexpr (L::kSize == Lane::kSize) {
        wide = wide + visit.template operator()<L>(col);
      } else {
        single += Sum(visit.template operator()<L>(col));
      }
    });
    return team.Sum(Sum(wide) + single);
  }

  template <class Visitor>
  HONE_INLINE float LargestOf(const Visitor& visit) const {
    Lane wide = -FLT_MAX;
    float single = -FLT_MAX;
    ForEach([&]<class L>(int col) HONE_LAMBDA {
      if constexpr (L::kSize == Lane::kSize) {
        wide = Max(wide, visit.template operator()<L>(col));
      } else {
        single = fmaxf(single, Sum(visit.template operator()<L>(col)));
      }
    });
    return team.Max(fmaxf(Largest(wide), single));
  }

  // Not finite if an element is not.
  HONE_INLINE float LogSumExp(const Matrix& matrix, int64_t row) const {
    const float top =
        LargestOf([&]<class L>(int col) HONE_LAMBDA { return matrix.Load<L>(row, col); });
    return top + logf(SumOf([&]<class L>(int col) HONE_LAMBDA {
             const L shifted = matrix.Load<L>(row, col) - top;
             // Exp may drop a NaN.
             return Exp(shifted) + shifted * 0.0F;
           }));
  }
};

}  // namespace hone
