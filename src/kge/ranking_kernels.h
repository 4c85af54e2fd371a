#pragma once

#include "kge/score_row.h"

namespace hone::kge {

// One true answer among the scores of a query.
struct Trial {
  int32_t query;
  int32_t answer;
  // The query's known answers, which do not count as rivals.
  int64_t first_known;
  int64_t end_known;
};

// Where a true answer stands among its rivals.
struct Standing {
  float higher;
  float tied;
  // Its cross entropy among all candidates.
  float loss;
};

struct StandingOp {
  static constexpr float kAbsoluteTie = 1e-5F;
  static constexpr float kRelativeTie = 1e-4F;

  const Trial* trials;
  const int32_t* known;
  // The scores of the queries from `first_query` on.
  Matrix scores;
  int64_t first_query;
  int candidates;
  bool with_losses;
  Standing* standings;

  // NaN counts as the lowest score. Finite bounds keep the differences of scores from being NaN.
  template <class Lane>
  HONE_INLINE static Lane Ordered(const Lane& score) {
    return Select(score > -FLT_MAX, Min(score, Lane(FLT_MAX)), Lane(-FLT_MAX));
  }

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t index) const {
    using Single = typename Lane::Single;
    const Trial trial = trials[index];
    const ScoreRow<Lane, Team> row = {team, scores, trial.query - first_query, candidates};
    const float truth = Sum(Ordered(Single(row.Score(trial.answer))));
    const float margin = kAbsoluteTie + kRelativeTie * fabsf(truth);
    Lane highers = 0.0F;
    Lane ties = 0.0F;
    for (int col = row.first(); col < candidates; col += row.step()) {
      const Lane lead = Ordered(row.Load(col)) - truth;
      highers = highers + row.Masked(col, Select(lead > margin, Lane(1.0F), Lane(0.0F)), 0);
      ties = ties + row.Masked(col, Select(Abs(lead) > margin, Lane(0.0F), Lane(1.0F)), 0);
    }
    float higher = Sum(highers);
    float tied = Sum(ties);
    for (int64_t i = trial.first_known + team.rank(); i < trial.end_known; i += team.size()) {
      if (known[i] == trial.answer) continue;
      const float lead = Sum(Ordered(Single(row.Score(known[i])))) - truth;
      higher -= lead > margin;
      tied -= fabsf(lead) <= margin;
    }
    float unused = 0;
    const float loss = with_losses ? row.LogSumExp(unused) - truth : 0;
    higher = team.Sum(higher);
    // The answer ties with itself.
    tied = team.Sum(tied) - 1;
    if (team.rank() == 0) standings[index] = {higher, tied, loss};
    return 0;
  }
};

// For a wildcard that has no row: the best score over the values of its slot.
struct KeepLargestOp {
  Matrix scores;
  Matrix best;
  bool is_first;

  template <class Lane>
  HONE_INLINE void At(int64_t row, int col) const {
    const Lane score = scores.Load<Lane>(row, col);
    best.Store(row, col, is_first ? score : Max(score, best.Load<Lane>(row, col)));
  }
};

}  // namespace hone::kge
