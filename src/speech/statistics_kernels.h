#pragma once

// The way of a step's statistics into the model.

#include "compute/lane.h"
#include "compute/matrix.h"
#include "optim/update_outcome.h"

namespace hone::speech {

// Sums the values and their squares.
struct MomentsOp {
  Matrix values;

  template <class Lane>
  HONE_INLINE Terms<Lane, 2> At(int64_t row, int col) const {
    const Lane value = values.Load<Lane>(row, col);
    return {{value, value * value}};
  }
};

// Adds a count and up to two rows of sums to neighbouring rows of statistics.
struct RecordSumsOp {
  Matrix statistics;
  int count_row;
  float count;
  const double* first;
  // May be null.
  const double* second;

  HONE_INLINE void operator()(int64_t col) const {
    statistics.FloatRow(count_row)[col] += count;
    statistics.FloatRow(count_row + 1)[col] += static_cast<float>(first[col]);
    if (second != nullptr)
      statistics.FloatRow(count_row + 2)[col] += static_cast<float>(second[col]);
  }
};

struct CommitStatisticsOp {
  const UpdateOutcome* outcome;
  float* fresh;
  // What momentum still holds back. Null if statistics do not go through the update.
  float* pending;
  float* total;
  float decay;

  HONE_INLINE void operator()(int64_t index) const {
    float change = fresh[index];
    fresh[index] = 0;
    if (outcome->skip) return;
    if (pending != nullptr) {
      change += pending[index];
      pending[index] = change * outcome->momentum;
      change *= (1 - outcome->momentum) * outcome->change_factor;
    }
    total[index] = (total[index] + change) * decay;
  }
};

}  // namespace hone::speech
