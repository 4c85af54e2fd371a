#include "optim/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <tuple>

#include "base/log.h"
#include "optim/saved_state.h"
#include "optim/variant_options.h"

namespace hone {
namespace {

constexpr double kMostSteps = 1e15;
// PyTorch's: a smaller relative gain does not end a plateau.
constexpr double kPlateauThreshold = 1e-4;
constexpr int kDefaultStages = 3;
constexpr int kDefaultHalfCycles = 8;

double CosineBetween(double from, double to, double share) {
  return std::lerp(to, from, (1 + std::cos(std::numbers::pi * share)) / 2);
}

void CheckPieces(const ScheduleOptions& pieces) {
  const auto& [boundaries, fractions, factors] =
      std::tie(pieces.boundaries, pieces.boundary_fractions, pieces.factors);
  const size_t count = boundaries.size() + fractions.size();
  if (count == 0 || count != factors.size()) {
    FailUsage(
        "--schedule=piecewise needs --rate-boundaries or --boundary-fractions, and as many "
        "--rate-factors, found {} and {}",
        count, factors.size());
  }
  const auto rises = [](const auto& places) {
    return places.empty() || (places[0] >= 0 && std::ranges::adjacent_find(
                                                    places, std::greater_equal()) == places.end());
  };
  if (!rises(boundaries)) {
    FailUsage("--rate-boundaries: expected rising steps, found {}", FormatValue(boundaries));
  }
  if (!rises(fractions) || (!fractions.empty() && fractions.back() >= 1)) {
    FailUsage("--boundary-fractions: expected rising shares below 1, found {}",
              FormatValue(fractions));
  }
  if (std::ranges::min(factors) < 0) {
    FailUsage("--rate-factors: expected 0 or more, found {}", FormatValue(factors));
  }
}

// The nearest number of steps, but at least one, and fewer than the run has.
int64_t StepsIn(double fraction, int64_t steps) {
  if (fraction == 0) return 0;
  return std::min<int64_t>(std::max(1LL, std::llround(fraction * steps)), steps - 1);
}

}  // namespace

void ScheduleOptions::Register(OptionSet& options) {
  using enum ScheduleKind;
  options.Section("Schedule (a default shown belongs to the default one; others have their own)");
  options.AddChoice("schedule", &kind,
                    {{"constant", kConstant},
                     {"piecewise", kPiecewise},
                     {"step", kStep},
                     {"exponential", kExponential},
                     {"polynomial", kPolynomial},
                     {"inverse-power", kInversePower},
                     {"linear", kLinear},
                     {"cosine", kCosine},
                     {"one-cycle", kOneCycle},
                     {"cyclic", kCyclic},
                     {"plateau", kPlateau}},
                    "How the rate changes");
  options.Add("warmup-steps", &warmup_steps, 0, kMostSteps,
              "Steps over which any schedule is ramped up from zero");
  options.Add("warmup-fraction", &warmup_fraction, 0, 0.99, "The same as a share of the run");
  options.Add("initial-rate-factor", &initial_factor, 0, 1,
              "The first rate over --learning-rate. one-cycle 0.04, cyclic 0.01");
  options.Add("final-rate-factor", &final_factor, 0, 1e6,
              "The last rate over --learning-rate. exponential, polynomial, linear and cosine "
              "0.01, one-cycle 0.0008; for plateau the lowest, 0");
  options.Add("rate-decay", &decay, 1e-9, 1,
              "Factor at each drop of step and plateau: 0.1. For exponential, the factor over "
              "--decay-steps, in place of --final-rate-factor");
  options.Add("decay-steps", &decay_steps, 1, kMostSteps,
              "Time scale of step, exponential and inverse-power: a third of the run");
  options.Add("decay-epochs", &decay_epochs, 1e-9, kMostSteps, "The same in epochs");
  options.Add("rate-power", &power, 0, 100, "Exponent. polynomial 2, inverse-power 0.5");
  options.Add("peak-fraction", &peak_fraction, 0, 0.99,
              "Share of the run in which one-cycle rises: 0.2");
  options.Add("half-cycle-steps", &half_cycle_steps, 1, kMostSteps,
              "Steps in which cyclic rises, and falls again: an eighth of the run");
  options.Add("plateau-patience", &patience, 0, 1e9,
              "Validations without gain that plateau lets pass: 2");
  options.Add("rate-boundaries", &boundaries,
              "For piecewise: numbers of steps after which the rate changes, as 8000:9000");
  options.Add("boundary-fractions", &boundary_fractions,
              "The same as shares of the run, as 0.8:0.9");
  options.Add("rate-factors", &factors,
              "For piecewise: the factor on --learning-rate after each boundary, as 0.1:0.01");
}

void ScheduleOptions::Finish(const OptionSet& options) {
  using enum ScheduleKind;
  const auto is = [&](auto... kinds) { return ((kind == kinds) || ...); };
  const VariantOptions variant(options, "schedule");
  const bool by_decay = is(kExponential) && decay && variant.Holds("rate-decay") &&
                        (options.Given("rate-decay") || !options.Given("final-rate-factor"));
  if (by_decay) options.Refuse({"final-rate-factor"}, "with --rate-decay");
  if (is(kExponential) && !by_decay) {
    options.Refuse({"decay-steps", "decay-epochs"}, "without --rate-decay");
  }
  const bool has_scale = by_decay || is(kStep, kInversePower);
  const bool has_end =
      !by_decay && is(kExponential, kPolynomial, kLinear, kCosine, kOneCycle, kPlateau);
  const double usual_end = is(kOneCycle) ? 0.04 / 50 : is(kPlateau) ? 0 : 0.01;
  variant.Settle("initial-rate-factor", initial_factor, is(kOneCycle, kCyclic),
                 is(kOneCycle) ? 0.04 : 0.01);
  variant.Settle("final-rate-factor", final_factor, has_end, usual_end);
  variant.Settle("rate-decay", decay, by_decay || is(kStep, kPlateau), 0.1);
  variant.Settle("decay-steps", decay_steps, has_scale, {});
  variant.Settle("decay-epochs", decay_epochs, has_scale, {});
  variant.Settle("rate-power", power, is(kPolynomial, kInversePower), is(kPolynomial) ? 2 : 0.5);
  variant.Settle("peak-fraction", peak_fraction, is(kOneCycle), 0.2);
  variant.Settle("half-cycle-steps", half_cycle_steps, is(kCyclic), {});
  variant.Settle("plateau-patience", patience, is(kPlateau), 2);
  if (options.Given("decay-steps")) options.Refuse({"decay-epochs"}, "with --decay-steps");
  if (options.Given("decay-epochs")) decay_steps.reset();
  if (is(kExponential) && final_factor == 0) {
    FailUsage("--final-rate-factor: an exponential schedule cannot reach 0");
  }
  if (is(kPlateau) && (final_factor >= 1 || decay == 1)) {
    FailUsage("--schedule=plateau needs --rate-decay and --final-rate-factor below 1");
  }
  if (options.Given("warmup-steps")) {
    options.Refuse({"warmup-fraction"}, "with --warmup-steps");
    warmup_fraction.reset();
  }
  if (options.Given("rate-boundaries")) {
    options.Refuse({"boundary-fractions"}, "with --rate-boundaries");
    boundary_fractions.clear();
  }
  if (is(kPiecewise)) return CheckPieces(*this);
  variant.Refuse("rate-boundaries");
  variant.Refuse("boundary-fractions");
  variant.Refuse("rate-factors");
  boundaries.clear();
  boundary_fractions.clear();
  factors.clear();
}

bool ScheduleOptions::NeedsLength() const {
  using enum ScheduleKind;
  if (warmup_fraction > 0 || !boundary_fractions.empty()) return true;
  return kind != kConstant && kind != kPiecewise && kind != kPlateau && !decay_steps &&
         !half_cycle_steps;
}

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

void Schedule::WarnIfCutShort() const {
  const auto check = [&](std::string_view what, double step) {
    if (step >= steps_)
      Warn("The run of {} steps ends before {} at step {:.0f}", steps_, what, step);
  };
  check("the end of its warm-up", options_.warmup_steps);
  if (options_.kind == ScheduleKind::kPiecewise) {
    check("the last of --rate-boundaries", options_.boundaries.back());
  }
  if (options_.kind == ScheduleKind::kStep) check("the first drop of its rate", decay_steps_);
}

double Schedule::Factor(int64_t done) const {
  const auto warmup = static_cast<double>(options_.warmup_steps);
  return rate_scale_ * Shape(done) * (done < options_.warmup_steps ? done / warmup : 1);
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
