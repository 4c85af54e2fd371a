#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace hone {

class OptionSet;
struct SavedState;

enum class ScheduleKind {
  kConstant,
  kPiecewise,
  kStep,
  kExponential,
  kPolynomial,
  kInversePower,
  kLinear,
  kCosine,
  kOneCycle,
  kCyclic,
  kPlateau
};

struct ScheduleOptions {
  void Register(OptionSet& options);
  // Fills in the schedule's defaults, and refuses given options that it would ignore.
  void Finish(const OptionSet& options);
  // Whether the rates depend on the length of the run or of an epoch.
  bool NeedsLength() const;

  ScheduleKind kind = ScheduleKind::kConstant;
  int64_t warmup_steps = 0;
  // False if a tool has worked warmup_steps out from epochs.
  bool warmup_is_in_steps = false;
  std::optional<double> warmup_fraction;
  std::optional<double> initial_factor;
  std::optional<double> final_factor;
  std::optional<double> decay;
  std::optional<int64_t> decay_steps;
  std::optional<double> decay_epochs;
  std::optional<double> power;
  std::optional<double> peak_fraction;
  std::optional<int64_t> half_cycle_steps;
  std::optional<int> patience;
  std::vector<int64_t> boundaries;
  std::vector<double> boundary_fractions;
  std::vector<double> factors;
};

// The factor by which each step multiplies the learning rate.
class Schedule {
 public:
  // The options are written for one device, and an update takes a batch from each of `devices`. So
  // their counts of steps are that many times lower, and rates that many times higher, unless they
  // are cyclic. `steps` and `steps_per_epoch` count updates.
  Schedule(ScheduleOptions options, int64_t steps, double steps_per_epoch, int devices = 1);

  // Not an error, since a short trial of a long run's settings is common.
  void WarnIfCutShort(int64_t shift = 0) const;
  // For the update at this place of the plan, from 0. After a change of plan the run has made
  // `shift` updates fewer than that, which is the count for whatever was given in steps.
  double Factor(int64_t place, int64_t shift = 0) const;
  // Reports a validation's figure, of which lower is better. True if that lowered the rate.
  bool Observe(double loss);

  void List(SavedState& state);

 private:
  // 0 for a part that was not given in steps.
  struct Shifts {
    int64_t warmup;
    int64_t shape;
  };

  Shifts ShiftsOf(int64_t shift) const;
  double Shape(int64_t done) const;
  double OneCycle(int64_t done) const;

  ScheduleOptions options_;
  int64_t steps_;
  double decay_steps_;
  double half_cycle_;
  int rate_scale_;
  double plateau_factor_ = 1;
  std::optional<double> best_loss_;
  int64_t stalls_ = 0;
};

// From 0 at the first of `steps` updates to 1 at the last.
inline double ShareOfRun(int64_t done, int64_t steps) {
  return steps > 1 ? static_cast<double>(done) / static_cast<double>(steps - 1) : 0;
}

}  // namespace hone
