#pragma once

// The way of a step's statistics into the model.

#include "compute/lane.h"
#include "compute/matrix.h"
#include "optim/update_outcome.h"
#include "speech/statistics_rows.h"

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

// Takes one column of a component's statistics.
struct CommitStatisticsOp {
  // Sums that no step renews stop decaying at this count, or they would underflow and lose their
  // ratios.
  static constexpr float kFaintestCount = 1e-10F;
  static_assert(int{BatchNormRows::kCount} == ActivationRows::kCount);

  const UpdateOutcome* outcome;
  float* fresh;
  // What momentum still holds back. Null if statistics do not go through the update.
  float* pending;
  Matrix total;
  float decay;

  HONE_INLINE void operator()(int64_t col) const {
    for (int64_t row = 0; row < total.rows; ++row) {
      total.FloatRow(row)[col] += TakeChange(row * total.cols + col);
    }
    if (outcome->skip || total.FloatRow(BatchNormRows::kCount)[col] < kFaintestCount) return;
    for (int64_t row = 0; row < total.rows; ++row) total.FloatRow(row)[col] *= decay;
  }

  HONE_INLINE float TakeChange(int64_t index) const {
    float change = fresh[index];
    fresh[index] = 0;
    if (outcome->skip) return 0;
    if (pending == nullptr) return change;
    change += pending[index];
    pending[index] = change * outcome->momentum;
    return change * ((1 - outcome->momentum) * outcome->change_factor);
  }
};

}  // namespace hone::speech
