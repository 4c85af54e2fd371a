#pragma once

// The mathematics of penalty.h.

#include <cmath>

#include "kge/embedding.h"
#include "kge/labels.h"

namespace hone::kge {

// Counts how often each row occurs in the triples that a block of queries stands for.
struct CountUsesOp {
  QueryBlock block;
  Labels labels;
  RowMap rows;
  // For 1vsAll, where the first `triple_count` ids stand for these and the others for nothing more.
  const Triple* triples;
  int64_t triple_count;
  uint64_t* entity_uses;
  uint64_t* relation_uses;

  HONE_INLINE void Count(int slot, int32_t row, int32_t times) const {
    if (slot != kRelation) return CountAtomically(entity_uses + row, times);
    CountAtomically(relation_uses + row, times);
    if (rows.reciprocal) CountAtomically(relation_uses + rows.Reciprocal(row), times);
  }

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t row) const {
    if (block.IsPadding(row)) return 0;
    const int64_t id = block.Id(row);
    if (triples != nullptr) {
      for (int slot = team.rank(); slot <= kObject && id < triple_count; slot += team.size()) {
        Count(slot, triples[id][slot], 1);
      }
      return 0;
    }
    const Query query = block[row];
    const AnswerRange range = labels.ranges[id];
    for (int slot = team.rank(); slot <= kObject; slot += team.size()) {
      if (slot != query.target) Count(slot, query.rows[slot], range.total);
    }
    for (int i = team.rank(); i < range.size; i += team.size()) {
      Count(query.target, labels.answers[range.first + i], labels.Count(range.first + i));
    }
    return 0;
  }
};

// Sums weight * |x|^power / power over a table and, if the table has gradients, adds to them. With
// `half` below the length of a row, each x is a complex number and the power is 3.
struct PowerOp {
  Table table;
  int half;
  int power;
  float weight;
  float gradient_scale = 1;
  // Further factors on the weight, in device memory, or null: one for all, and one for each row.
  const float* factor = nullptr;
  const uint64_t* uses = nullptr;

  // Keeps N3's root smooth at zero, as in LibKGE.
  static constexpr float kTiny = 1e-14F;

  template <class Lane>
  HONE_INLINE Lane At(int64_t row, int col) const {
    if (uses != nullptr && uses[row] == 0) return 0.0F;
    const float own = weight * (factor == nullptr ? 1 : *factor) *
                      (uses == nullptr ? 1 : static_cast<float>(uses[row]));
    const auto x = Pair<Lane>::Load(table.weights, row, col, half);
    Pair<Lane> slope = x;
    Lane powered = 0.0F;
    if (half < table.weights.cols) {
      const Lane squared = x.SquaredModulus() + kTiny;
      const Lane modulus = Sqrt(squared);
      slope = x.Scaled(modulus);
      powered = squared * modulus;
    } else {
      slope.low = Select(x.low > 0.0F, Lane(1.0F), Select(x.low < 0.0F, Lane(-1.0F), Lane(0.0F)));
      for (int i = 1; i < power; ++i) slope.low = slope.low * Abs(x.low);
      powered = slope.low * x.low;
    }
    if (table.gradients) {
      const auto before = Pair<Lane>::Load(table.gradients, row, col, half);
      (before + slope.Scaled(own * gradient_scale)).Store(table.gradients, row, col, half);
    }
    return powered * (own / power);
  }
};

// TuckER's core is penalised by its norm, whose gradient is PowerOp's over norm^(power - 1).
struct CoreNormOp {
  double* sum_of_powers;
  int power;
  float weight;
  const float* examples;
  float* gradient_factor;

  HONE_INLINE float operator()(int64_t /*index*/) const {
    const double norm = pow(*sum_of_powers, 1.0 / power);
    *gradient_factor = norm > 0 ? *examples * norm / *sum_of_powers : 0;
    *sum_of_powers = 0;
    return weight * *examples * norm;
  }
};

// The penalty is a metric of its own, and part of the loss.
struct ReportPenaltyOp {
  double* penalty;
  double* metrics;

  HONE_INLINE void operator()(int64_t /*index*/) const {
    metrics[0] += *penalty;
    metrics[1] += *penalty;
    *penalty = 0;
  }
};

struct NormalizeRowsOp {
  Matrix table;
  const float* sums_of_powers;
  int power;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    if (sums_of_powers[row] == 0) return;
    table.Store(row, col, table.Load<Lane>(row, col) * powf(sums_of_powers[row], -1.0F / power));
  }
};

struct WrapAnglesOp {
  float* angles;

  HONE_INLINE void operator()(int64_t index) const {
    constexpr float kTurn = 2 * M_PI;
    angles[index] -= kTurn * floorf(angles[index] / kTurn + 0.5F);
  }
};

}  // namespace hone::kge
