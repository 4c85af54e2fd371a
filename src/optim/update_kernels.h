#pragma once

// The passes of Optimizer::Update.

#include <cmath>

#include "optim/gathered_gradient.h"
#include "optim/layout.h"
#include "optim/rules.h"
#include "optim/update_outcome.h"
#include "optim/weight_copy.h"

namespace hone {

// The settings of a Segment, for each of its blocks.
struct alignas(16) BlockSettings {
  float rate;
  float decay;
  float clamp;
};

inline std::vector<BlockSettings> SettingsOfBlocks(const Layout& layout) {
  std::vector<BlockSettings> blocks;
  for (const Segment& segment : layout.segments()) {
    blocks.resize(blocks.size() + Layout::BlocksFor(segment.size),
                  {segment.rate, segment.decay, segment.clamp});
  }
  return blocks;
}

// The part of the flat buffers that one pass visits: all rows from `first` on, or the listed ones.
struct Region {
  int64_t first;
  Extent extent;
  const int32_t* listed = nullptr;
  // Only for a region that is one table.
  GatheredGradient gradient = {};
  WeightCopy copied = {};

  static Region Of(const Segment& table) {
    const auto cols = static_cast<int>(table.shape.back());
    return {table.offset, {table.size / cols, cols}};
  }

  // Negative for a gap in the list.
  HONE_INLINE int64_t Row(int64_t index) const { return listed == nullptr ? index : listed[index]; }
  HONE_INLINE int64_t Offset(int64_t row, int col) const { return first + row * extent.cols + col; }
};

// What one pass over all gradients finds out for the next.
struct UpdatePlan : UpdateOutcome {
  double gradient_squares = 0;
  double change_squares = 0;
  float clip_factor = 1;
  float decay_factor = 1;
};

// What the passes share.
struct UpdateView {
  Region region;
  float* weights;
  float* gradients;
  float* slow_weights;  // Null without lookahead.
  const BlockSettings* blocks;
  const StepScalars* now;
  const UpdatePlan* plan;
  float clip_value;

  HONE_INLINE BlockSettings SettingsAt(int64_t offset) const {
    return blocks[static_cast<uint64_t>(offset) / Layout::kBlock];
  }

  template <class Lane>
  HONE_INLINE Lane Gradient(const RowGradient& row, int col, int64_t offset) const {
    return region.gradient.Load<Lane>(row, col, gradients + offset) * now->gradient_factor;
  }

  template <class Lane>
  HONE_INLINE Lane Clipped(const Lane& gradient) const {
    return Min(Max(gradient, Lane(-clip_value)), Lane(clip_value));
  }

  // Stores a new weight, and returns it.
  template <class Lane>
  HONE_INLINE Lane Commit(int64_t offset, const Lane& unclamped, float clamp) const {
    Lane weight = Min(Max(unclamped, Lane(-clamp)), Lane(clamp));
    if (slow_weights != nullptr && now->merge_slow) {
      weight = (Lane::Load(slow_weights + offset) + weight) * 0.5F;
      weight.Store(slow_weights + offset);
    }
    weight.Store(weights + offset);
    return weight;
  }
};

// Zero, or NaN if `value` is not finite. Added to a sum, it reports what a clamp would hide.
template <class Number>
HONE_INLINE Number Taint(const Number& value) {
  return value * 0.0F;
}

HONE_INLINE bool IsFinite(double value) { return Taint(value) == 0; }

struct GradientSquaresOp {
  UpdateView view;

  template <class Lane>
  HONE_INLINE Lane At(int64_t index, int col) const {
    const int64_t row = view.region.Row(index);
    if (row < 0) return 0.0F;
    const int64_t offset = view.region.Offset(row, col);
    const Lane raw = view.Gradient<Lane>(view.region.gradient.Of(row), col, offset);
    if (view.SettingsAt(offset).rate == 0) return 0.0F;
    const Lane gradient = view.Clipped(raw);
    return gradient * gradient + Taint(raw * raw);
  }
};

// Runs once, between GradientSquaresOp and UpdateOp.
struct PlanUpdateOp {
  UpdatePlan* plan;
  const StepScalars* now;
  const double* loss;  // Null unless a step that is not finite is skipped.
  float clip_norm;
  // RangerLite divides its decay by the root of the mean second moment. That mean follows the same
  // recurrence as each moment, so it needs no pass of its own. Null for other rules.
  float* mean_square;
  Smoothing second;
  double trained_weights;

  HONE_INLINE void operator()(int64_t /*index*/) const {
    const double squares = plan->gradient_squares;
    plan->gradient_squares = 0;
    plan->skip = loss != nullptr && !IsFinite(*loss + squares);
    if (plan->skip) return;
    const double clip = clip_norm > 0 ? fmin(1.0, clip_norm / (sqrt(squares) + 1e-6)) : 1;
    plan->clip_factor = clip;
    if (mean_square == nullptr) return;
    *mean_square =
        second(*mean_square, static_cast<float>(squares * clip * clip / trained_weights));
    plan->decay_factor = *mean_square > 0 ? 1 / (sqrtf(*mean_square) * now->root_factor) : 0;
  }
};

// The fused pass. It sums the squares of the gradient; the sum is finite if the new weights are.
template <class Rule>
struct UpdateOp {
  UpdateView view;
  Rule rule;
  float* state;
  int64_t slot_distance;
  float l2;
  float weight_decay;
  // Leaves the change in place of the gradient, for ApplyChangeOp, and sums its squares instead.
  bool defer;

  // The same operation for one row, with what its lanes share worked out.
  struct OfRow {
    HONE_INLINE OfRow(const UpdateOp& whole, int64_t row)
        : op(whole),
          parts(op.view.region.gradient.Of(row)),
          own(op.view.SettingsAt(op.view.region.Offset(row, 0))),
          now(*op.view.now),
          rests(own.rate == 0 || op.view.plan->skip),
          rate(now.rate * own.rate),
          shrink(rate * op.weight_decay * own.decay * op.view.plan->decay_factor),
          clip_factor(op.view.plan->clip_factor),
          l2(op.l2 * own.decay) {}

    template <class Lane>
    HONE_INLINE Lane At(int64_t row, int col) const {
      const UpdateView& view = op.view;
      const int64_t offset = view.region.Offset(row, col);
      Lane weight = Lane::Load(view.weights + offset);
      const Lane raw = view.Gradient<Lane>(parts, col, offset);
      Lane report = 0.0F;
      if (!rests) {
        const Lane gradient = view.Clipped(raw) * clip_factor + weight * l2;
        const RuleState<Lane> own_state{op.state + offset, op.slot_distance};
        const Lane change = op.rule(gradient, own_state, rate, now) - weight * shrink;
        if (op.defer) {
          change.Store(view.gradients + offset);
          return change * change + Taint(raw * raw);
        }
        const Lane moved = weight + change;
        weight = view.Commit(offset, moved, own.clamp);
        report = raw * raw + Taint(moved);
      } else if (own.rate != 0) {
        report = Taint(raw * raw);
      }
      // Also for a frozen table, whose copy still follows what is added to it.
      if (view.region.copied.copy) view.region.copied.Write(row, col, weight);
      if (parts.is_stored) Lane(0.0F).Store(view.gradients + offset);
      return report;
    }

    const UpdateOp& op;
    RowGradient parts;
    BlockSettings own;
    StepScalars now;
    bool rests;
    float rate;
    float shrink;
    float clip_factor;
    float l2;
  };

  template <class Lane>
  HONE_INLINE Lane At(int64_t index, int col) const {
    const int64_t row = view.region.Row(index);
    return row < 0 ? Lane(0.0F) : OfRow(*this, row).template At<Lane>(row, col);
  }
};

// A limit of 0 is none.
HONE_INLINE float LimitFactor(double norm, float limit) {
  return limit > 0 && norm > limit ? limit / norm : 1;
}

// Neighbouring blocks whose change has one limit.
struct ChangeGroup {
  int64_t first_block;
  int64_t end_block;
  float max_change;
};

// Turns the squared change of each block into the factor that its group's limit asks for, and sums
// the squares of the limited change.
struct LimitGroupOp {
  const ChangeGroup* groups;
  float* of_blocks;

  template <class Lane, class Team>
  HONE_INLINE float Row(const Team& team, int64_t row) const {
    const ChangeGroup group = groups[row];
    const int64_t first = group.first_block + team.rank();
    double own = 0;
    for (int64_t block = first; block < group.end_block; block += team.size()) {
      own += of_blocks[block];
    }
    const float norm = sqrtf(team.Sum(static_cast<float>(own)));
    const float factor = LimitFactor(norm, group.max_change);
    for (int64_t block = first; block < group.end_block; block += team.size()) {
      of_blocks[block] = factor;
    }
    return static_cast<float>(own * factor * factor);
  }
};

// Runs once, between a deferred UpdateOp and ApplyChangeOp.
struct PlanChangeOp {
  UpdatePlan* plan;
  double* report;
  float max_change;

  HONE_INLINE void operator()(int64_t /*index*/) const {
    const double norm = sqrt(plan->change_squares);
    plan->change_squares = 0;
    plan->change_norm = norm;
    plan->change_factor = LimitFactor(norm, max_change);
    *report += Taint(norm);
  }
};

struct ApplyChangeOp {
  UpdateView view;
  const float* block_factors;  // Null without groups.

  template <class Lane>
  HONE_INLINE void At(int64_t block, int col) const {
    const int64_t offset = view.region.Offset(block, col);
    const BlockSettings own = view.SettingsAt(offset);
    if (own.rate == 0 || view.plan->skip) return;
    const float factor =
        view.plan->change_factor * (block_factors == nullptr ? 1 : block_factors[block]);
    const Lane change = Lane::Load(view.gradients + offset) * factor;
    view.Commit(offset, Lane::Load(view.weights + offset) + change, own.clamp);
    Lane(0.0F).Store(view.gradients + offset);
  }
};

}  // namespace hone
