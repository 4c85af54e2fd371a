#include "optim/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/log.h"
#include "optim/saved_state.h"

namespace hone {
namespace {

// PyTorch's: a smaller relative gain does not end a plateau.
constexpr double kPlateauThreshold = 1e-4;
constexpr int kDefaultStages = 3;
constexpr int kDefaultHalfCycles = 8;

double CosineBetween(double from, double to, double share) {
  return std::lerp(to, from, (1 + std::cos(std::numbers::pi * share)) / 2);
}

// The nearest number of steps, but at least one, and fewer than the run has.
int64_t StepsIn(double fraction, int64_t steps) {
  if (fraction == 0) return 0;
  return std::min<int64_t>(std::max(1LL, std::llround(fraction * steps)), steps - 1);
}

}  // namespace

Schedule::Schedule(ScheduleOptions options, int64_t steps, double steps_per_epoch, int devices)
    : options_(std::move(options)),
      steps_(steps),
      decay_steps_(std::ceil(static_cast<double>(steps) / kDefaultStages)),
      half_cycle_(std::max<int64_t>(1, steps / kDefaultHalfCycles)),
      rate_scale_(options_.kind == ScheduleKind::kCyclic ? 1 : devices) {
  if (options_.decay_epochs) decay_steps_ = *options_.decay_epochs * steps_per_epoch;
  if (options_.decay_steps) decay_steps_ = 1.0 * *options_.decay_steps / devices;
  if (options_.half_cycle_steps) half_cycle_ = 1.0 * *options_.half_cycle_steps / devices;
  options_.warmup_steps /= devices;
  for (int64_t& boundary : options_.boundaries) boundary /= devices;
  if (options_.warmup_fraction) options_.warmup_steps = StepsIn(*options_.warmup_fraction, steps);
  for (const double fraction : options_.boundary_fractions) {
    options_.boundaries.push_back(StepsIn(fraction, steps));
  }
}

Schedule::Shifts Schedule::ShiftsOf(int64_t shift) const {
  const bool shape_is_in_steps =
      options_.decay_steps || options_.half_cycle_steps ||
      (options_.kind == ScheduleKind::kPiecewise && options_.boundary_fractions.empty());
  return {options_.warmup_is_in_steps ? shift : 0, shape_is_in_steps ? shift : 0};
}

void Schedule::WarnIfCutShort(int64_t shift) const {
  const Shifts shifts = ShiftsOf(shift);
  const auto check = [](std::string_view what, double step, int64_t steps) {
    if (step >= steps) Warn("The run of {} steps ends before {} at step {:.0f}", steps, what, step);
  };
  check("the end of its warm-up", options_.warmup_steps, steps_ - shifts.warmup);
  if (options_.kind == ScheduleKind::kPiecewise) {
    check("the last of --rate-boundaries", options_.boundaries.back(), steps_ - shifts.shape);
  }
  if (options_.kind == ScheduleKind::kStep) {
    check("the first drop of its rate", decay_steps_, steps_ - shifts.shape);
  }
}

double Schedule::Factor(int64_t place, int64_t shift) const {
  const Shifts shifts = ShiftsOf(shift);
  const auto warmed = static_cast<double>(place - shifts.warmup);
  const auto warmup = static_cast<double>(options_.warmup_steps);
  return rate_scale_ * Shape(place - shifts.shape) * (warmed < warmup ? warmed / warmup : 1);
}

double Schedule::Shape(int64_t done) const {
  const double share = ShareOfRun(done, steps_);
  const double end = options_.final_factor.value_or(0);
  switch (options_.kind) {
    case ScheduleKind::kConstant:
      break;
    case ScheduleKind::kPiecewise: {
      const auto passed =
          std::ranges::upper_bound(options_.boundaries, done) - options_.boundaries.begin();
      return passed == 0 ? 1 : options_.factors[passed - 1];
    }
    case ScheduleKind::kStep:
      return std::pow(*options_.decay, std::floor(done / decay_steps_));
    case ScheduleKind::kExponential:
      return options_.decay ? std::pow(*options_.decay, done / decay_steps_) : std::pow(end, share);
    case ScheduleKind::kPolynomial:
      return std::lerp(end, 1, std::pow(1 - share, *options_.power));
    case ScheduleKind::kInversePower:
      return std::pow(1 + done / decay_steps_, -*options_.power);
    case ScheduleKind::kLinear:
      return std::lerp(1, end, share);
    case ScheduleKind::kCosine:
      return CosineBetween(1, end, share);
    case ScheduleKind::kOneCycle:
      return OneCycle(done);
    case ScheduleKind::kCyclic: {
      const double from_peak = std::abs(std::fmod(done, 2 * half_cycle_) - half_cycle_);
      return std::lerp(1, *options_.initial_factor, from_peak / half_cycle_);
    }
    case ScheduleKind::kPlateau:
      return plateau_factor_;
  }
  return 1;
}

// PyTorch's OneCycleLR, with its cosine phases and without its cycling of the momentum.
double Schedule::OneCycle(int64_t done) const {
  const double peak = std::max(0.0, *options_.peak_fraction * steps_ - 1);
  if (done < peak) return CosineBetween(*options_.initial_factor, 1, done / peak);
  if (steps_ == 1) return 1;
  return CosineBetween(1, *options_.final_factor, (done - peak) / (steps_ - 1 - peak));
}

bool Schedule::Observe(double loss) {
  if (options_.kind != ScheduleKind::kPlateau) return false;
  if (!best_loss_ || loss < *best_loss_ - kPlateauThreshold * std::abs(*best_loss_)) {
    best_loss_ = loss;
    stalls_ = 0;
    return false;
  }
  if (++stalls_ <= *options_.patience || plateau_factor_ <= *options_.final_factor) return false;
  stalls_ = 0;
  plateau_factor_ = std::max(plateau_factor_ * *options_.decay, *options_.final_factor);
  return true;
}

void Schedule::List(SavedState& state) {
  state.Add("plateau-factor", &plateau_factor_);
  state.Add("plateau-loss", &best_loss_);
  state.Add("plateau-stalls", &stalls_);
}

}  // namespace hone
