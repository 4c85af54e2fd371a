#pragma once

#include "kge/labels.h"
#include "kge/query.h"
#include "kge/score_row.h"

namespace hone::kge {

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

  // What the answers add to the loss that the row would have without them.
  template <class Row>
  HONE_INLINE float AnswerTerms(const Row& row, const AnswerRange& range, Target target) const {
    float sum = 0;
    for (int i = row.team.rank(); i < range.size; i += row.team.size()) {
      const float share = target.per_count * labels.Count(range.first + i);
      sum -= share * (row.Score(labels.answers[range.first + i]) + offset);
      if (loss == Loss::kKl) sum += TimesLog(share + target.uniform) - TimesLog(target.uniform);
    }
    return sum;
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
    const float once = row.team.rank() == 0 ? normalizer + candidates * TimesLog(uniform) : 0;
    return once - uniform * own_sum;
  }

  template <class Lane, class Team>
  HONE_INLINE float Sigmoids(const ScoreRow<Lane, Team>& row, float uniform, float scale) const {
    row.team.Sync();
    Lane sums = 0.0F;
    for (int col = row.first(); col < scores.cols; col += row.step()) {
      const Lane logit = row.Load(col) + offset;
      const Lane small = Exp(-Abs(logit));
      const Lane softplus = Max(logit, Lane(0.0F)) + Log1p(small);
      const Lane sigmoid = Select(logit > 0.0F, Lane(1.0F), small) / (small + 1.0F);
      sums = sums + row.Masked(col, softplus - logit * uniform, 0);
      scores.Store(row.row, col, row.Masked(col, (sigmoid - uniform) * scale, 0));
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
    float sum = AnswerTerms(row, range, target);
    sum += loss == Loss::kKl ? Softmax(row, target.uniform, scale)
                             : Sigmoids(row, target.uniform, scale);
    team.Sync();
    for (int i = team.rank(); i < range.size; i += team.size()) {
      const int32_t answer = labels.answers[range.first + i];
      const float share = target.per_count * labels.Count(range.first + i);
      row.SetScore(answer, row.Score(answer) - share * scale);
    }
    return range.weight * sum;
  }
};

}  // namespace hone::kge
