#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "optim/schedule.h"
#include "optim/variant_options.h"

namespace hone {
namespace {

constexpr double kMostSteps = 1e15;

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
  warmup_is_in_steps = options.Given("warmup-steps");
  if (warmup_is_in_steps) {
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

}  // namespace hone
