#pragma once

#include "compute/team_row.h"
#include "policy/loss.h"

namespace hone::policy {

// Of one position's logits, divided by a temperature.
struct Softmax {
  template <class Columns>
  HONE_INLINE static float TopOf(const Columns& columns, const Outputs& of, int64_t position) {
    return columns.LargestOf([&]<class L>(int col)
                                 HONE_LAMBDA { return of.Logits<L>(position, col); });
  }

  template <class Columns>
  HONE_INLINE void Normalise(const Columns& columns) {
    log_sum = logf(columns.SumOf([&]<class L>(int col) HONE_LAMBDA {
      const L shifted = LogShare<L>(col);
      // Exp may drop a NaN.
      return Exp(shifted) + shifted * 0.0F;
    }));
  }

  template <class Lane>
  HONE_INLINE Lane LogShare(int col) const {
    return (outputs.Logits<Lane>(position, col) - top) * coldness - log_sum;
  }

  const Outputs& outputs;
  int64_t position;
  float top;
  // 1 / temperature.
  float coldness;
  float log_sum = 0;
};

// A team takes one position. It writes a row of metrics, and the gradients if they are wanted.
struct LossOp {
  Outputs student;
  // Its products are empty if there is none.
  Outputs teacher;
  const games::Targets* targets;
  const games::MoveShare* policy;
  LossOptions options;
  OutputGradients gradients;
  Matrix metrics;

  struct Softmaxes {
    Softmax hard;
    Softmax soft;
    Softmax taught;
  };

  HONE_INLINE bool distils() const { return static_cast<bool>(teacher.products); }
  HONE_INLINE float soft_weight() const { return distils() ? options.distillation_weight : 0; }

  // The first move among those with the top logit.
  template <class Columns>
  HONE_INLINE static int PredictedMove(const Columns& columns, const Softmax& hard) {
    return -columns.LargestOf([&]<class L>(int col) HONE_LAMBDA {
      const L plane = L::Iota() + static_cast<float>(col % kLogitsPerSquare);
      const int square = col / kLogitsPerSquare;
      const L move = plane * float{games::kSquares} + static_cast<float>(square);
      return Select(hard.outputs.Logits<L>(hard.position, col) == hard.top, -move,
                    L(-float{games::kPolicySize}));
    });
  }

  // The first move among those with the top share.
  template <class Team>
  HONE_INLINE int PreferredMove(const Team& team, const games::Targets& target) const {
    games::MoveShare best = {games::kPolicySize, -1};
    for (int i = target.policy_begin + team.rank(); i < target.policy_end; i += team.size()) {
      const games::MoveShare entry = policy[i];
      if (entry.share > best.share || (entry.share == best.share && entry.move < best.move)) {
        best = entry;
      }
    }
    const bool has_top = team.Max(best.share) == best.share;
    return -team.Max(has_top ? -best.move : -games::kPolicySize);
  }

  template <class Single, class Team>
  HONE_INLINE float CrossEntropy(const Team& team, const Softmax& hard,
                                 const games::Targets& target) const {
    float sum = 0;
    for (int i = target.policy_begin + team.rank(); i < target.policy_end; i += team.size()) {
      sum -= policy[i].share * Sum(hard.LogShare<Single>(ColumnOfMove(policy[i].move)));
    }
    return team.Sum(sum);
  }

  template <class Lane>
  HONE_INLINE void StoreGradient(const Softmaxes& of, int col, float target_share) const {
    Lane gradient = (Exp(of.hard.LogShare<Lane>(col)) - target_share) * (1 - soft_weight());
    if (distils()) {
      const Lane excess = Exp(of.soft.LogShare<Lane>(col)) - Exp(of.taught.LogShare<Lane>(col));
      gradient = gradient + excess * (soft_weight() * options.temperature);
    }
    gradients.logits.Store(of.hard.position, col,
                           gradient * (options.policy_weight * kGradientScale));
  }

  // The few moves that have a share are written twice, so that the policy is never dense.
  template <class Lane, class Team>
  HONE_INLINE void StoreGradients(const TeamRow<Lane, Team>& columns, const Softmaxes& of,
                                  const games::Targets& target) const {
    const Team& team = columns.team;
    columns.ForEach([&]<class L>(int col) HONE_LAMBDA { StoreGradient<L>(of, col, 0); });
    team.Sync();
    for (int i = target.policy_begin + team.rank(); i < target.policy_end; i += team.size()) {
      StoreGradient<typename Lane::Single>(of, ColumnOfMove(policy[i].move), policy[i].share);
    }
  }

  // Returns the head's loss before `head_weight`.
  HONE_INLINE float ScoreValue(int head, int64_t position, float target, float weight,
                               float head_weight) const {
    const float error = student.values.FloatRow(head)[position] - target;
    if (gradients.values) {
      gradients.values.FloatRow(head)[position] = 2 * error * weight * head_weight * kGradientScale;
    }
    return error * error * weight;
  }

  // Completes the metrics of the policy.
  HONE_INLINE void AddValues(int64_t position, const games::Targets& target, float* own) const {
    own[Metric::kValue] = ScoreValue(0, position, target.result, 1, options.value_weight);
    own[Metric::kSearchValue] = ScoreValue(1, position, target.search_value, target.search_weight,
                                           options.search_value_weight);
    own[Metric::kTotal] = options.value_weight * own[Metric::kValue] +
                          options.search_value_weight * own[Metric::kSearchValue] +
                          options.policy_weight * own[Metric::kPolicy];
  }

  struct SoftLoss {
    float cross_entropy = 0;
    float divergence = 0;
  };

  template <class Columns>
  HONE_INLINE SoftLoss Distil(const Columns& columns, Softmax& soft, Softmax& taught) const {
    taught.top = Softmax::TopOf(columns, teacher, taught.position);
    taught.Normalise(columns);
    soft.Normalise(columns);
    const float agreement = columns.SumOf([&]<class L>(int col) HONE_LAMBDA {
      return Exp(taught.LogShare<L>(col)) * soft.LogShare<L>(col);
    });
    const float divergence = columns.SumOf([&]<class L>(int col) HONE_LAMBDA {
      const L log_share = taught.LogShare<L>(col);
      return Exp(log_share) * (log_share - soft.LogShare<L>(col));
    });
    // The teacher's NaN too must reach the loss.
    return {taught.log_sum * 0 - agreement, divergence};
  }

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t position) const {
    const TeamRow<Lane, Team> columns = {team, kLogitColumns, true};
    const games::Targets target = targets[position];
    const float top = Softmax::TopOf(columns, student, position);
    const float coldness = 1 / options.temperature;
    Softmaxes of = {{student, position, top, 1},
                    {student, position, top, coldness},
                    {teacher, position, 0, coldness}};
    of.hard.Normalise(columns);
    const SoftLoss soft = distils() ? Distil(columns, of.soft, of.taught) : SoftLoss();
    const float hard = CrossEntropy<typename Lane::Single>(team, of.hard, target);
    const int predicted = PredictedMove(columns, of.hard);
    const int preferred = PreferredMove(team, target);
    if (gradients.logits) StoreGradients(columns, of, target);
    if (team.rank() != 0) return 0;

    float* own = metrics.FloatRow(position);
    own[Metric::kAccuracy] = predicted == preferred ? 1 : 0;
    own[Metric::kHardCrossEntropy] = hard;
    own[Metric::kDivergence] = soft.divergence;
    own[Metric::kPolicy] = (1 - soft_weight()) * hard + soft_weight() * options.temperature *
                                                            options.temperature *
                                                            soft.cross_entropy;
    AddValues(position, target, own);
    return 0;
  }
};

// A team takes one metric.
struct AddMetricOp {
  Matrix of_positions;
  double* totals;

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t metric) const {
    double own = 0;
    for (int64_t position = team.rank(); position < of_positions.rows; position += team.size()) {
      own += of_positions.FloatRow(position)[metric];
    }
    const float sum = team.Sum(static_cast<float>(own));
    if (team.rank() == 0) totals[metric] += sum;
    return 0;
  }
};

}  // namespace hone::policy
