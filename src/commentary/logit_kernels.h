#pragma once

// What is done with a row of logits, whose stride is a multiple of 8: the loss, or a draw.

#include "commentary/packed.h"
#include "commentary/tokens.h"
#include "compute/team_row.h"

namespace hone::commentary {

template <class Lane>
HONE_INLINE Lane IdsFrom(int first) {
  return Lane::Iota() + static_cast<float>(first);
}

// The first column of a row that holds `value`.
template <class Columns>
HONE_INLINE int FirstEqual(const Columns& columns, const Matrix& matrix, int64_t row, float value) {
  const auto none = static_cast<float>(columns.cols);
  return -columns.LargestOf([&]<class L>(int col) HONE_LAMBDA {
    return -Select(matrix.Load<L>(row, col) == value, IdsFrom<L>(col), L(none));
  });
}

// The shares that label smoothing gives to the label and to each other id.
struct SmoothedTarget {
  SmoothedTarget(double smoothing, int vocabulary)
      : label(1 - smoothing), other(smoothing / (vocabulary - 1)) {
    if (smoothing > 0) entropy = -label * std::log(1 - smoothing) - smoothing * std::log(other);
  }

  float label;
  float other;
  float entropy = 0;
};

// Returns the token's loss. Its row is read from memory once and then stays in the cache, and the
// gradient takes its place.
struct TokenLossOp {
  const PackedToken* tokens;
  Matrix logits;
  SmoothedTarget target;
  float gradient_scale;
  // 1 where the likeliest token is the label.
  float* hits;

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t row) const {
    using Single = typename Lane::Single;
    const TeamRow<Lane, Team> columns = {team, logits.cols, true};
    const int32_t label = tokens[row].label;
    if (label == PackedToken::kNoLabel) {
      columns.ForEach([&]<class L>(int col) HONE_LAMBDA { logits.Store(row, col, L(0.0F)); });
      if (team.rank() == 0) hits[row] = 0;
      return 0;
    }
    const auto logit = [&]<class L>(int col) HONE_LAMBDA { return logits.Load<L>(row, col); };
    const float own = Sum(logits.Load<Single>(row, label));
    const float top = columns.LargestOf(logit);
    const bool is_hit = own == top && FirstEqual(columns, logits, row, top) == label;
    const float log_sum = logf(columns.SumOf(
        [&]<class L>(int col) HONE_LAMBDA { return Exp(logits.Load<L>(row, col) - top); }));
    // This sum also carries any NaN that Exp would drop.
    const float all_log_shares = columns.SumOf([&]<class L>(int col) HONE_LAMBDA {
      const L log_share = logits.Load<L>(row, col) - top - log_sum;
      logits.Store(row, col, (Exp(log_share) - target.other) * gradient_scale);
      return log_share;
    });
    if (team.rank() != 0) return 0;
    const float own_log_share = own - top - log_sum;
    logits.Store(row, label, Single((expf(own_log_share) - target.label) * gradient_scale));
    hits[row] = is_hit ? 1 : 0;
    return -(target.label - target.other) * own_log_share - target.other * all_log_shares -
           target.entropy;
  }
};

struct CountHitsOp {
  const float* hits;

  HONE_INLINE float operator()(int64_t row) const { return hits[row]; }
};

// Top-p sampling without sorting. A token's score is its weight divided by an exponential random
// number, so the best score within any set of tokens is a draw from that set. If the tokens that
// are likelier than the winner already exceed top_p, it is out, and the draw is among them alone.
struct DrawOp {
  static constexpr int32_t kNotFinite = -1;

  const PackedToken* tokens;
  // Logits at first.
  Matrix weights;
  Matrix scores;
  float top_p;
  // 1 / temperature.
  float coldness;
  int32_t* drawn;

  // Returns the sum of the weights.
  template <class Columns>
  HONE_INLINE float Weigh(const Columns& columns, int64_t row) const {
    const auto allowed = [&]<class L>(int col) HONE_LAMBDA {
      return Select(IdsFrom<L>(col) > float{kStartToken}, weights.Load<L>(row, col), L(-FLT_MAX));
    };
    const float top = columns.LargestOf(allowed);
    return columns.SumOf([&]<class L>(int col) HONE_LAMBDA {
      constexpr float kHalfStep = 0x1p-25F;
      const L shifted = allowed.template operator()<L>(col) - top;
      // Exp may drop a NaN.
      const L weight = Exp(shifted * coldness) + shifted * 0.0F;
      weights.Store(row, col, weight);
      scores.Store(row, col, weight / (kHalfStep - Log1p(-L::Uniform(tokens[row].noise + col))));
      return weight;
    });
  }

  // Strikes out `rival` and all tokens after it in the order of likelihood, and returns the weight
  // of the rest. Equally likely tokens go by their ids.
  template <class Columns>
  HONE_INLINE float KeepLikelier(const Columns& columns, int64_t row, int rival) const {
    const float bar = weights.FloatRow(row)[rival];
    return columns.SumOf([&]<class L>(int col) HONE_LAMBDA {
      const L weight = weights.Load<L>(row, col);
      const auto wins_tie = (weight == bar) & (IdsFrom<L>(col) < static_cast<float>(rival));
      const L kept = Select(weight > bar, weight, Select(wins_tie, weight, L(0.0F)));
      scores.Store(row, col, Select(kept > 0.0F, scores.Load<L>(row, col), L(0.0F)));
      return kept;
    });
  }

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t row) const {
    const TeamRow<Lane, Team> columns = {team, weights.cols, true};
    const float total = Weigh(columns, row);
    int winner = kNotFinite;
    for (bool is_out = total > 0; is_out;) {
      const float best =
          columns.LargestOf([&]<class L>(int col) HONE_LAMBDA { return scores.Load<L>(row, col); });
      winner = FirstEqual(columns, scores, row, best);
      is_out = KeepLikelier(columns, row, winner) > top_p * total;
    }
    if (team.rank() == 0) drawn[row] = winner;
    return 0;
  }
};

}  // namespace hone::commentary
