#pragma once

#include "kge/labels.h"
#include "kge/query.h"
#include "kge/score_row.h"

namespace hone::kge {

// The gradient of a score lies within twice its type's weight. At this scale the largest stays well
// below fp16's limit, and a probability of 1e-8 is still a normal number.
inline constexpr float kHalfGradientScale = 8192;

// The loss of each query, and its gradient in place of the scores. Labels are never dense: after
// smoothing, a candidate's target is `uniform`, plus `per_count` for each count if it is an answer.
struct LossOp {
  QueryBlock block;
  Labels labels;
  Matrix scores;
  int candidates;
  Loss loss;
  SmoothingForm form;
  float smoothing;
  float offset;
  float gradient_scale;

  struct Target {
    float per_count;
    float uniform;
  };

  HONE_INLINE Target TargetOf(const AnswerRange& range) const {
    const float kept = 1 - smoothing;
    const bool adds_one = form == SmoothingForm::kLibKge && smoothing > 0;
    const float uniform = (adds_one ? 1 : smoothing) / candidates;
    if (loss == Loss::kBce) return {kept, uniform};
    if (!adds_one) return {kept / range.total, uniform};
    const float mass = kept * range.total + 1;
    return {kept / mass, uniform / mass};
  }

  HONE_INLINE static float TimesLog(float value) { return value > 0 ? value * logf(value) : 0; }

  // What an answer adds to the loss that its row would have without it.
  HONE_INLINE float AnswerTerm(int64_t entry, float score, Target target) const {
    const float share = target.per_count * labels.Count(entry);
    const float term = -share * (score + offset);
    if (loss == Loss::kBce) return term;
    return term + (TimesLog(share + target.uniform) - TimesLog(target.uniform));
  }

  // The part of a row's divergence that is not linear in its scores, apart from the answers'.
  HONE_INLINE float NormalizerTerm(float log_sum_exp, float uniform) const {
    return log_sum_exp + candidates * TimesLog(uniform);
  }

  template <class Row>
  HONE_INLINE void SubtractAnswers(const Row& row, const AnswerRange& range, Target target,
                                   float scale) const {
    for (int i = row.team.rank(); i < range.size; i += row.team.size()) {
      const int32_t answer = labels.answers[range.first + i];
      const float share = target.per_count * labels.Count(range.first + i);
      row.SetScore(answer, row.Score(answer) - share * scale);
    }
  }

  template <class Lane, class Team>
  HONE_INLINE float Softmax(const ScoreRow<Lane, Team>& row, float uniform, float scale) const {
    float own_sum = 0;
    // A CPU has the row in its cache, and so keeps the exponentials. A GPU computes them twice.
    constexpr bool kKeeps = !Lane::kHasHalf;
    float share = 0;
    const float normalizer = kKeeps ? row.Exponentiate(own_sum, share) : row.LogSumExp(own_sum);
    for (int col = row.first(); col < scores.cols; col += row.step()) {
      const Lane probability = kKeeps ? row.Load(col) * share : Exp(row.Load(col) - normalizer);
      scores.Store(row.row, col, row.Masked(col, (probability - uniform) * scale, 0));
    }
    const float once = row.team.rank() == 0 ? NormalizerTerm(normalizer, uniform) : 0;
    return once - uniform * own_sum;
  }

  // Stores the gradients of one lane of scores, and returns their losses.
  template <class Lane, class Team>
  HONE_INLINE Lane Sigmoid(const ScoreRow<Lane, Team>& row, int col, const Lane& score,
                           float uniform, float scale) const {
    const Lane logit = score + offset;
    const Lane small = Exp(-Abs(logit));
    const Lane softplus = Max(logit, Lane(0.0F)) + Log1p(small);
    const Lane sigmoid = Select(logit > 0.0F, Lane(1.0F), small) / (small + 1.0F);
    scores.Store(row.row, col, row.Masked(col, (sigmoid - uniform) * scale, 0));
    return row.Masked(col, softplus - logit * uniform, 0);
  }

  template <class Lane, class Team>
  HONE_INLINE float Sigmoids(const ScoreRow<Lane, Team>& row, float uniform, float scale) const {
    row.team.Sync();
    Lane sums = 0.0F;
    for (int col = row.first(); col < scores.cols; col += row.step()) {
      sums = sums + Sigmoid(row, col, row.Load(col), uniform, scale);
    }
    return Sum(sums);
  }

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t index) const {
    const ScoreRow<Lane, Team> row = {team, scores, index, candidates};
    if (block.IsPadding(index)) {
      for (int col = row.first(); col < scores.cols; col += row.step()) {
        scores.Store(index, col, Lane(0.0F));
      }
      return 0;
    }
    const AnswerRange range = labels.ranges[block.Id(index)];
    const Target target = TargetOf(range);
    const float scale = range.weight * gradient_scale;
    // Both losses meet the team before they overwrite the scores that this reads.
    float sum = 0;
    for (int i = team.rank(); i < range.size; i += team.size()) {
      sum += AnswerTerm(range.first + i, row.Score(labels.answers[range.first + i]), target);
    }
    sum += loss == Loss::kKl ? Softmax(row, target.uniform, scale)
                             : Sigmoids(row, target.uniform, scale);
    team.Sync();
    SubtractAnswers(row, range, target, scale);
    return range.weight * sum;
  }
};

}  // namespace hone::kge
