#pragma once

// The update rules. Each turns a gradient into the change of its weight, and keeps kSlots numbers
// of state for every weight, zero at first. They load all state before they store any, so that a
// GPU can have the loads in flight together.

#include "compute/lane.h"

namespace hone {

// What changes from one step to the next. It lies in device memory, so that a step can be replayed.
struct StepScalars {
  int64_t step;  // From 1.
  float rate;
  // Turns the summed gradient into the one that the rule sees.
  float gradient_factor;
  // The Adam family steps by rate * moment_factor * m / (root_factor * sqrt(v) + epsilon).
  float moment_factor;
  float root_factor;
  float epsilon;
  // Whether the fast weights return halfway to the slow ones.
  bool merge_slow;
};

// The state of the weights in one lane.
template <class Lane>
struct RuleState {
  float* first;
  int64_t slot_distance;

  HONE_INLINE Lane operator[](int slot) const { return Lane::Load(first + slot * slot_distance); }
  HONE_INLINE void Set(int slot, const Lane& value) const {
    value.Store(first + slot * slot_distance);
  }
};

// An exponential moving average. 1 - 0.999F would be wrong in its fifth digit.
struct Smoothing {
  explicit Smoothing(double beta) : keep(beta), take(1 - beta) {}

  template <class Lane>
  HONE_INLINE Lane operator()(const Lane& average, const Lane& value) const {
    return average * keep + value * take;
  }

  float keep;
  float take;
};

struct SgdRule {
  static constexpr int kSlots = 0;

  template <class Lane>
  HONE_INLINE Lane operator()(const Lane& gradient, RuleState<Lane> /*state*/, float rate,
                              const StepScalars& /*now*/) const {
    return gradient * -rate;
  }
};

enum class MomentumForm { kGradient, kVelocity, kNesterov };

struct MomentumRule {
  static constexpr int kSlots = 1;
  float momentum;
  MomentumForm form;

  // Also takes plain numbers, with which sparse updates work out the steps that a row missed.
  template <class Number>
  HONE_INLINE Number Advance(const Number& gradient, Number& moment, float rate) const {
    moment = moment * momentum + gradient * (form == MomentumForm::kVelocity ? -rate : 1.0F);
    if (form == MomentumForm::kVelocity) return moment;
    if (form == MomentumForm::kGradient) return moment * -rate;
    return (gradient + moment * momentum) * -rate;
  }

  template <class Lane>
  HONE_INLINE Lane operator()(const Lane& gradient, RuleState<Lane> state, float rate,
                              const StepScalars& /*now*/) const {
    Lane moment = state[0];
    const Lane change = Advance(gradient, moment, rate);
    state.Set(0, moment);
    return change;
  }
};

// Kaldi's nnet3 trainers keep a running change, and apply the share of it that they then forget.
struct KaldiRule {
  static constexpr int kSlots = 1;
  Smoothing momentum;

  template <class Lane>
  HONE_INLINE Lane operator()(const Lane& gradient, RuleState<Lane> state, float rate,
                              const StepScalars& /*now*/) const {
    const Lane change = momentum(state[0], gradient * -rate);
    state.Set(0, change);
    return change;
  }
};

template <class Lane>
HONE_INLINE Lane AdamChange(const Lane& mean, const Lane& square, float rate,
                            const StepScalars& now) {
  return mean * (-rate * now.moment_factor) / (Sqrt(square) * now.root_factor + now.epsilon);
}

// Adam, AdamW and Ranger, which differ only in their StepScalars and their defaults.
struct AdamRule {
  static constexpr int kSlots = 2;
  Smoothing first;
  Smoothing second;

  template <class Lane>
  HONE_INLINE Lane operator()(const Lane& gradient, RuleState<Lane> state, float rate,
                              const StepScalars& now) const {
    const Lane mean = first(state[0], gradient);
    const Lane square = second(state[1], gradient * gradient);
    state.Set(0, mean);
    state.Set(1, square);
    return AdamChange(mean, square, rate, now);
  }
};

// Positive-negative momentum: two first moments take turns.
struct RangerLiteRule {
  static constexpr int kSlots = 3;
  Smoothing first;
  Smoothing second;

  template <class Lane>
  HONE_INLINE Lane operator()(const Lane& gradient, RuleState<Lane> state, float rate,
                              const StepScalars& now) const {
    const int turn = static_cast<int>(now.step & 1);
    const Lane mean = first(state[turn], gradient);
    const Lane other = state[1 - turn];
    const Lane square = second(state[2], gradient * gradient);
    state.Set(turn, mean);
    state.Set(2, square);
    return AdamChange(mean + mean - other, square, rate, now);
  }
};

struct AdamaxRule {
  static constexpr int kSlots = 2;
  Smoothing first;
  float peak_decay;

  template <class Lane>
  HONE_INLINE Lane operator()(const Lane& gradient, RuleState<Lane> state, float rate,
                              const StepScalars& now) const {
    const Lane mean = first(state[0], gradient);
    const Lane peak = Max(state[1] * peak_decay, Abs(gradient) + now.epsilon);
    state.Set(0, mean);
    state.Set(1, peak);
    return mean * (-rate * now.moment_factor) / peak;
  }
};

struct AdaGradRule {
  static constexpr int kSlots = 1;

  template <class Lane>
  HONE_INLINE Lane operator()(const Lane& gradient, RuleState<Lane> state, float rate,
                              const StepScalars& now) const {
    const Lane squares = state[0] + gradient * gradient;
    state.Set(0, squares);
    return gradient * -rate / (Sqrt(squares) + now.epsilon);
  }
};

struct DecayedAdaGradRule {
  static constexpr int kSlots = 1;
  Smoothing smooth;

  template <class Lane>
  HONE_INLINE Lane operator()(const Lane& gradient, RuleState<Lane> state, float rate,
                              const StepScalars& now) const {
    Lane square = gradient * gradient;
    if (now.step > 1) square = smooth(state[0], square);
    state.Set(0, square);
    return gradient * -rate / Sqrt(square + now.epsilon);
  }
};

template <bool kCentered>
struct RmsPropRule {
  static constexpr int kSlots = kCentered ? 2 : 1;
  Smoothing smooth;

  template <class Lane>
  HONE_INLINE Lane operator()(const Lane& gradient, RuleState<Lane> state, float rate,
                              const StepScalars& now) const {
    const Lane square = smooth(state[0], gradient * gradient);
    const Lane mean = kCentered ? smooth(state[1], gradient) : Lane(0.0F);
    state.Set(0, square);
    if (kCentered) state.Set(1, mean);
    const Lane variance = kCentered ? Max(square - mean * mean, Lane(0.0F)) : square;
    return gradient * -rate / (Sqrt(variance) + now.epsilon);
  }
};

struct AdaDeltaRule {
  static constexpr int kSlots = 2;
  Smoothing smooth;

  template <class Lane>
  HONE_INLINE Lane operator()(const Lane& gradient, RuleState<Lane> state, float rate,
                              const StepScalars& now) const {
    const Lane square = smooth(state[0], gradient * gradient);
    const Lane past_deltas = state[1];
    const Lane delta = gradient * Sqrt((past_deltas + now.epsilon) / (square + now.epsilon));
    state.Set(0, square);
    state.Set(1, smooth(past_deltas, delta * delta));
    return delta * -rate;
  }
};

}  // namespace hone
