#pragma once

// The passes of SparseRows.

#include "optim/update_kernels.h"

namespace hone {

// Every row is brought up to date once in so many steps, which bounds the table of drifts.
inline constexpr int kDriftSteps = 1024;

// A step's place, from 1, after the last time that every row was up to date.
HONE_INLINE int PhaseOf(int64_t step) { return static_cast<int>((step - 1) % kDriftSteps) + 1; }

// What steps without a gradient make of a weight and its state. It is linear in the two.
struct Drift {
  double weight_from_weight = 1;
  double weight_from_state = 0;
  double state_from_weight = 0;
  double state_from_state = 1;
};

// One step without a gradient, for any rule that can be caught up.
struct IdleStep {
  // With a momentum of 0 this is plain SGD, which stands for every rule that leaves such a weight
  // to its decay.
  MomentumRule rule;
  float state_decay;
  float rate;
  float l2;
  float weight_decay;

  HONE_INLINE void Apply(float run_rate, double& weight, double& state) const {
    const float own_rate = run_rate * rate;
    const double kept = state * state_decay;
    weight += rule.Advance(weight * l2, state, own_rate) - weight * own_rate * weight_decay;
    state += kept;
  }
};

// drifts[p] leads from the end of phase p to the present. This adds a step to each.
struct ExtendDriftsOp {
  Drift* drifts;
  IdleStep idle;
  const StepScalars* now;
  const UpdatePlan* plan;

  HONE_INLINE void operator()(int64_t phase) const {
    Drift& drift = drifts[phase];
    if (phase >= PhaseOf(now->step)) {
      drift = Drift();
    } else if (!plan->skip) {
      idle.Apply(now->rate, drift.weight_from_weight, drift.state_from_weight);
      idle.Apply(now->rate, drift.weight_from_state, drift.state_from_state);
    }
  }
};

// Of the places in the list that name one row, one ends up as its owner; any will do.
struct ClaimRowsOp {
  const int32_t* listed;
  int64_t count;
  int64_t workers;
  int32_t* owners;

  HONE_INLINE void operator()(int64_t worker) const {
    for (int64_t place = worker; place < count; place += workers) {
      if (listed[place] >= 0) owners[listed[place]] = static_cast<int32_t>(place);
    }
  }
};

// Keeps each row at its owner's place only, and notes that this step brings it up to date.
struct PickRowsOp {
  const int32_t* listed;
  const int32_t* owners;
  int32_t* distinct;
  int32_t* row_phases;
  int32_t* place_phases;
  const StepScalars* now;

  HONE_INLINE void operator()(int64_t place) const {
    const int32_t row = listed[place];
    const bool owns = row >= 0 && owners[row] == place;
    distinct[place] = owns ? row : -1;
    if (!owns) return;
    place_phases[place] = row_phases[row];
    row_phases[row] = PhaseOf(now->step);
  }
};

struct CatchUpOp {
  Region region;
  const int32_t* phases;  // For each row of the region.
  const Drift* drifts;
  float* weights;
  float* state;
  int64_t slot_distance;
  int slots;
  bool keeps_state;

  template <class Lane>
  HONE_INLINE void At(int64_t index, int col) const {
    const int64_t row = region.Row(index);
    if (row < 0) return;
    const int64_t offset = region.Offset(row, col);
    const Drift drift = drifts[phases[index]];
    const Lane weight = Lane::Load(weights + offset);
    Lane moved = weight * static_cast<float>(drift.weight_from_weight);
    for (int slot = 0; slot < slots; ++slot) {
      const RuleState<Lane> own{state + offset, slot_distance};
      const Lane old = own[slot];
      moved = moved + old * static_cast<float>(drift.weight_from_state);
      if (keeps_state) continue;
      own.Set(slot, weight * static_cast<float>(drift.state_from_weight) +
                        old * static_cast<float>(drift.state_from_state));
    }
    moved.Store(weights + offset);
  }
};

}  // namespace hone
