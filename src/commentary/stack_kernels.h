#pragma once

// The mathematics of stack.h.

#include "commentary/packed.h"
#include "commentary/tokens.h"
#include "compute/team_row.h"

namespace hone::commentary {

inline constexpr float kLayerNormEpsilon = 1e-6F;

struct MemoryOp {
  const PackedComment* comments;
  Matrix encodings;
  Matrix positions;
  Matrix memory;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const Subject& subject = comments[static_cast<uint32_t>(row) / kMemoryVectors].subject;
    const int vector = static_cast<uint32_t>(row) % kMemoryVectors;
    Lane value = subject.black_to_move ? 1.0F : 0.0F;
    if (vector < 2 * kVectorsPerPosition) {
      const int64_t position = vector < kVectorsPerPosition ? subject.before : subject.after;
      value =
          encodings.Load<Lane>(position * kVectorsPerPosition + vector % kVectorsPerPosition, col);
    }
    memory.Store(row, col, value + positions.Load<Lane>(vector, col));
  }
};

struct EmbedOp {
  const PackedToken* tokens;
  Matrix embedding;
  float scale;
  Matrix positions;
  Matrix out;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const PackedToken& token = tokens[row];
    const Lane own =
        embedding.Load<Lane>(token.input, col) * (token.input == kPadToken ? 0 : scale);
    out.Store(row, col, own + positions.Load<Lane>(token.position, col));
  }
};

struct EmbedBackwardOp {
  const PackedToken* tokens;
  Matrix gradients;
  float scale;
  Matrix embedding_gradients;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const int32_t input = tokens[row].input;
    if (input == kPadToken) return;
    (gradients.Load<Lane>(row, col) * scale).AddTo(embedding_gradients.FloatRow(input) + col);
  }
};

// What a layer norm knows of one row. Its backward pass adds the two means.
struct alignas(16) RowStatistics {
  float mean;
  float inverse_deviation;
  // Of the standardised row's gradient, and of that times the standardised row.
  float mean_gradient;
  float mean_correlation;
};

// Where one branch ends and the next begins: sum = previous + dropout(branch + bias), which is then
// normalised.
struct Joint {
  const PackedToken* tokens;
  Dropout dropout;
  // In fp32.
  Matrix sum;
  Matrix gamma;
  RowStatistics* statistics;

  template <class Lane>
  HONE_INLINE Lane Kept(int64_t row, int col) const {
    return dropout.Factor<Lane>(tokens[row].noise + col);
  }
  template <class Lane>
  HONE_INLINE Lane Standardised(int64_t row, int col, const RowStatistics& own) const {
    return (Lane::Load(sum.FloatRow(row) + col) - own.mean) * own.inverse_deviation;
  }
  template <class Lane, class Team>
  HONE_INLINE TeamRow<Lane, Team> Columns(const Team& team) const {
    return {team, sum.cols, !Lane::kHasHalf || sum.cols % Lane::kSize == 0};
  }
};

struct JoinOp {
  Joint joint;
  // These two may be empty.
  Matrix previous;
  Matrix bias;
  Matrix branch;
  Matrix beta;
  Matrix normalised;

  // A member reads back only what it has stored itself.
  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t row) const {
    const auto columns = joint.Columns<Lane>(team);
    float* sum = joint.sum.FloatRow(row);
    const float total = columns.SumOf([&]<class L>(int col) HONE_LAMBDA {
      L value = branch.Load<L>(row, col);
      if (bias) value = value + bias.Load<L>(0, col);
      value = value * joint.Kept<L>(row, col);
      if (previous) value = value + L::Load(previous.FloatRow(row) + col);
      value.Store(sum + col);
      return value;
    });
    const float mean = total / columns.cols;
    const float squares = columns.SumOf([&]<class L>(int col) HONE_LAMBDA {
      const L centred = L::Load(sum + col) - mean;
      return centred * centred;
    });
    const RowStatistics own = {mean, 1 / sqrtf(squares / columns.cols + kLayerNormEpsilon), 0, 0};
    columns.ForEach([&]<class L>(int col) HONE_LAMBDA {
      const L scaled = joint.Standardised<L>(row, col, own) * joint.gamma.Load<L>(0, col);
      normalised.Store(row, col, scaled + beta.Load<L>(0, col));
    });
    if (team.rank() == 0) joint.statistics[row] = own;
    return 0;
  }
};

struct MeanGradientsOp {
  Joint joint;
  Matrix normalised_gradients;

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t row) const {
    const auto columns = joint.Columns<Lane>(team);
    RowStatistics own = joint.statistics[row];
    const auto gradient = [&]<class L>(int col) HONE_LAMBDA {
      return normalised_gradients.Load<L>(row, col) * joint.gamma.Load<L>(0, col);
    };
    const float correlation = columns.SumOf([&]<class L>(int col) HONE_LAMBDA {
      return gradient.template operator()<L>(col) * joint.Standardised<L>(row, col, own);
    });
    own.mean_correlation = correlation / columns.cols;
    own.mean_gradient = columns.SumOf(gradient) / columns.cols;
    if (team.rank() == 0) joint.statistics[row] = own;
    return 0;
  }
};

// Its sums are the gradients of gamma, beta and the bias.
struct JoinBackwardOp {
  Joint joint;
  Matrix normalised_gradients;
  // In fp32. It holds the next joint's, unless this is the last.
  Matrix sum_gradients;
  bool is_last;
  Matrix branch_gradients;

  template <class Lane>
  HONE_INLINE Terms<Lane, 3> At(int64_t row, int col) const {
    const RowStatistics own = joint.statistics[row];
    const Lane given = normalised_gradients.Load<Lane>(row, col);
    const Lane standardised = joint.Standardised<Lane>(row, col, own);
    Lane of_sum = (given * joint.gamma.Load<Lane>(0, col) - own.mean_gradient -
                   standardised * own.mean_correlation) *
                  own.inverse_deviation;
    if (!is_last) of_sum = of_sum + Lane::Load(sum_gradients.FloatRow(row) + col);
    of_sum.Store(sum_gradients.FloatRow(row) + col);
    const Lane of_branch = of_sum * joint.Kept<Lane>(row, col);
    branch_gradients.Store(row, col, of_branch);
    return {{given * standardised, given, of_branch}};
  }
};

}  // namespace hone::commentary
