#pragma once

// Passes over whole flat buffers, for the model average and OWL-QN.

#include "optim/update_kernels.h"

namespace hone {

inline Extent ExtentOf(const Layout& layout) { return {layout.blocks(), Layout::kBlock}; }

HONE_INLINE int64_t FlatOffset(int64_t block, int col) { return block * Layout::kBlock + col; }

// Moves `mean` by a share of the way to `value`. A weight that never changes keeps its very bits.
struct BlendOp {
  float* mean;
  const float* value;
  const float* share;

  template <class Lane>
  HONE_INLINE void At(int64_t block, int col) const {
    const int64_t at = FlatOffset(block, col);
    const Lane target = Lane::Load(value + at);
    const Lane old = Lane::Load(mean + at);
    (*share == 1 ? target : old + (target - old) * *share).Store(mean + at);
  }
};

// out = a * x + b * y.
struct CombineOp {
  float* out;
  float a;
  const float* x;
  float b;
  const float* y;

  template <class Lane>
  HONE_INLINE void At(int64_t block, int col) const {
    const int64_t at = FlatOffset(block, col);
    (Lane::Load(x + at) * a + Lane::Load(y + at) * b).Store(out + at);
  }
};

struct DotOp {
  const float* x;
  const float* y;

  template <class Lane>
  HONE_INLINE Lane At(int64_t block, int col) const {
    return Lane::Load(x + FlatOffset(block, col)) * Lane::Load(y + FlatOffset(block, col));
  }
};

// The L1 and L2 terms of OWL-QN's objective.
struct Penalty {
  const BlockSettings* blocks;
  float l1;
  float l2;

  HONE_INLINE float L1(int64_t block) const { return l1 * blocks[block].decay; }
  HONE_INLINE float L2(int64_t block) const { return l2 * blocks[block].decay; }
};

// Turns the summed gradient of the loss into the gradient of the objective's smooth part.
struct SmoothGradientOp {
  Penalty penalty;
  float* gradient;
  const float* weights;
  float factor;

  template <class Lane>
  HONE_INLINE void At(int64_t block, int col) const {
    const int64_t at = FlatOffset(block, col);
    const Lane smooth =
        Lane::Load(gradient + at) * factor + Lane::Load(weights + at) * penalty.L2(block);
    (penalty.blocks[block].rate == 0 ? Lane(0.0F) : smooth).Store(gradient + at);
  }
};

// The steepest slope of the objective with its L1 term, within the clamp. Sums its squares.
struct PseudoGradientOp {
  Penalty penalty;
  float* slope;
  const float* gradient;
  const float* weights;

  template <class Lane>
  HONE_INLINE Lane At(int64_t block, int col) const {
    const int64_t at = FlatOffset(block, col);
    const BlockSettings own = penalty.blocks[block];
    const Lane zero = 0.0F;
    const Lane l1 = own.rate == 0 ? 0.0F : penalty.L1(block);
    const Lane weight = Lane::Load(weights + at);
    const Lane smooth = Lane::Load(gradient + at);
    const Lane at_zero = Max(smooth - l1, zero) + Min(smooth + l1, zero);
    const Lane free =
        Select(weight > zero, smooth + l1, Select(weight < zero, smooth - l1, at_zero));
    const Lane inward = Select(weight > zero, Max(free, zero), Min(free, zero));
    const Lane steepest = Select(Abs(weight) < Lane(own.clamp), free, inward);
    steepest.Store(slope + at);
    return steepest * steepest;
  }
};

// A point of the line search. Under L1, a weight moves only downhill and stops at zero.
struct TrialPointOp {
  Penalty penalty;
  float* trial;
  const float* start;
  const float* direction;
  const float* slope;
  float length;

  template <class Lane>
  HONE_INLINE void At(int64_t block, int col) const {
    const int64_t at = FlatOffset(block, col);
    const BlockSettings own = penalty.blocks[block];
    if (own.rate == 0) return;
    const Lane zero = 0.0F;
    const Lane from = Lane::Load(start + at);
    const Lane move = Lane::Load(direction + at) * length;
    Lane to = from + move;
    if (penalty.L1(block) > 0) {
      to = Select(move * Lane::Load(slope + at) < zero, to, from);
      to = Select(to * from < zero, zero, to);
    }
    Clamp(to, -own.clamp, own.clamp).Store(trial + at);
  }
};

// How much the penalty grows from `start` to `trial`, less `demand` times what the slope promises.
// Near the minimum, the difference of two sums would drown in their rounding.
struct ExcessOp {
  Penalty penalty;
  const float* trial;
  const float* start;
  const float* slope;
  float demand;

  template <class Lane>
  HONE_INLINE Lane At(int64_t block, int col) const {
    const int64_t at = FlatOffset(block, col);
    const Lane from = Lane::Load(start + at);
    const Lane to = Lane::Load(trial + at);
    const Lane smooth = (to + from) * (penalty.L2(block) / 2) - Lane::Load(slope + at) * demand;
    return (Abs(to) - Abs(from)) * penalty.L1(block) + (to - from) * smooth;
  }
};

}  // namespace hone
