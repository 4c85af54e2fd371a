#include "nnue/loss_options.h"

#include <cmath>
#include <numbers>

namespace hone::nnue {
namespace {

Loss DefaultLoss(const Architecture& net) {
  const auto scale = static_cast<float>(net.eval_scale);
  if (!net.is_stockfish()) return {scale, {0, scale}, {0, scale}, 2};
  Loss loss = {scale, {270, 340}, {270, 380}, 2.5};
  loss.remaps_mates = net.style == Style::kStockfishMaster;
  loss.quantisation_aware = net.release().quantisation_aware;
  return loss;
}

std::optional<double> EitherSpelling(std::string_view prefix, std::optional<double> lambda,
                                     std::optional<double> wdl) {
  if (lambda && wdl) FailUsage("give --{0}lambda or --{0}wdl, not both", prefix);
  return wdl ? 1 - *wdl : lambda;
}

void CheckActs(const LambdaSchedule& schedule) {
  if (schedule.jitter_decay != 0 && schedule.batch_jitter == 0) {
    FailUsage("--jitter-decay-lambda-batch has no effect without --jitter-lambda-batch");
  }
  if (schedule.jitter_follows_cycle && !schedule.has_jitter()) {
    FailUsage("--lambda-cycle-jitter has no effect without --jitter-lambda-sample or -batch");
  }
  if (schedule.cycle_peak != LambdaSchedule().cycle_peak && schedule.cycle_delta == 0 &&
      !schedule.jitter_follows_cycle) {
    FailUsage("--lambda-cycle-warmup-pct has no effect without --lambda-cycle-delta");
  }
}

}  // namespace

double LambdaSchedule::Cycle(double progress) const {
  if (progress == cycle_peak) return 1;
  const double distance =
      (progress - cycle_peak) / (progress < cycle_peak ? cycle_peak : 1 - cycle_peak);
  return (1 + std::cos(std::numbers::pi * distance)) / 2;
}

Lambda LambdaSequence::Next(double progress) {
  Advance();
  const double cycle = schedule_.Cycle(progress);
  const double strength = schedule_.jitter_follows_cycle ? cycle : 1;
  const double mean = schedule_.start + (schedule_.end - schedule_.start) * progress +
                      schedule_.cycle_delta * cycle + strength * schedule_.batch_jitter * drift_;
  return {static_cast<float>(mean), static_cast<float>(strength * schedule_.sample_jitter),
          random_.Fork(batches_)};
}

void LambdaSequence::Seek(uint64_t batches) {
  // Earlier draws have decayed by e^-50, far below the precision of a double.
  const auto remembered = static_cast<uint64_t>(50 / (1 - schedule_.jitter_decay));
  batches_ = batches - std::min(batches, remembered);
  drift_ = 0;
  while (batches_ < batches) Advance();
}

void LambdaSequence::Advance() {
  const double decay = schedule_.jitter_decay;
  drift_ = decay * drift_ + std::sqrt(1 - decay * decay) * random_.Fork(++batches_).Normal();
}

LossOptions::LossOptions(const Architecture& net) : defaults_(DefaultLoss(net)), loss_(defaults_) {}

void LossOptions::Register(OptionSet& options) {
  options.Section("NNUE loss");
  options.Add("lambda", &lambda_, 0, 1,
              "Share of the target that comes from the score and not the result; 1 by default");
  options.Add("wdl", &wdl_, 0, 1, "bullet's name for 1 - lambda");
  options.Add("in-offset", &loss_.net_curve.offset, 0, 1e5,
              "The net's score at which a win is as likely as not; 0 gives a plain sigmoid");
  options.Add("in-scaling", &loss_.net_curve.scaling, 1e-3, 1e5, "Width of the net's sigmoid");
  options.Add("out-offset", &loss_.data_curve.offset, 0, 1e5, "The offset for the data's scores");
  options.Add("out-scaling", &loss_.data_curve.scaling, 1e-3, 1e5, "Width of the data's sigmoid");
  options.Add("pow-exp", &loss_.exponent, 1, 10, "Exponent of the error");
  RegisterRefinements(options);
}

void LossOptions::RegisterRefinements(OptionSet& options) {
  options.Add("qp-asymmetry", &loss_.asymmetry, -1, 100,
              "A prediction above its target costs 1 + this times as much");
  options.Add("w1", &loss_.w1, 0, 30,
              "Weigh positions by 1 + (2^w1 - 1) ((p - 0.5)^2 p (1 - p))^w2, where p is the result "
              "that the data's score promises");
  options.Add("w2", &loss_.w2, 0, 10, "See --w1");
  options.Add("remap-mate-scores", &loss_.remaps_mates,
              "Read the data's mates as scores from 4000 to 8000, the shortest highest");
  if (!defaults_.quantisation_aware) return;
  options.Add("quantisation-aware", &loss_.quantisation_aware,
              "Round weights and activations in the forward pass, as the engine does");
}

void LossOptions::RegisterVariation(OptionSet& options) {
  options.Add("lambda-cycle-delta", &schedule_.cycle_delta, -1, 1,
              "Height of a cosine bump that is added to lambda over the run");
  options.Add("lambda-cycle-warmup-pct", &schedule_.cycle_peak, 0, 1,
              "Share of the run before the top of that bump");
  options.Add("jitter-lambda-sample", &schedule_.sample_jitter, 0, 1,
              "Deviation of Gaussian noise on each position's lambda");
  options.Add("jitter-lambda-batch", &schedule_.batch_jitter, 0, 1, "The same for each batch's");
  options.Add("jitter-decay-lambda-batch", &schedule_.jitter_decay, 0, 0.999999,
              "Correlation of a batch's noise with the last one's");
  options.Add("lambda-cycle-jitter", &schedule_.jitter_follows_cycle,
              "Both noises rise and fall with the bump");
}

void LossOptions::RegisterSchedule(OptionSet& options) {
  options.Add("start-lambda", &start_lambda_, 0, 1, "Lambda at the first step; it moves linearly");
  options.Add("end-lambda", &end_lambda_, 0, 1, "Lambda at the last step, and in validation");
  options.Add("start-wdl", &start_wdl_, 0, 1, "1 - start-lambda");
  options.Add("end-wdl", &end_wdl_, 0, 1, "1 - end-lambda");
  RegisterVariation(options);
}

const Loss& LossOptions::loss() const {
  if (loss_.w1 == 0 && loss_.w2 != defaults_.w2) FailUsage("--w2 has no effect without --w1");
  return loss_;
}

LambdaSchedule LossOptions::lambda() const {
  const std::optional<double> constant = EitherSpelling("", lambda_, wdl_);
  const std::optional<double> start = EitherSpelling("start-", start_lambda_, start_wdl_);
  const std::optional<double> end = EitherSpelling("end-", end_lambda_, end_wdl_);
  if (constant && start && end) {
    FailUsage("--{} has no effect when its start and end are given", wdl_ ? "wdl" : "lambda");
  }
  CheckActs(schedule_);
  LambdaSchedule schedule = schedule_;
  schedule.start = start.value_or(constant.value_or(1));
  schedule.end = end.value_or(constant.value_or(1));
  return schedule;
}

binpack::ScoreModel LossOptions::score_model() const {
  return {loss_.data_curve.scaling,
          [curve = loss_.data_curve](double score) { return curve(score).value; }};
}

OptionValues LossOptions::Identity() const {
  LossOptions plain = *this;
  plain.lambda_ = plain.wdl_ = std::nullopt;
  OptionSet options;
  plain.Register(options);
  plain.RegisterVariation(options);
  OptionValues values = options.Values();
  // These count only where they are used, so that a checkpoint need not know them all.
  plain.loss_ = defaults_;
  plain.schedule_ = {};
  OptionSet optional;
  plain.RegisterRefinements(optional);
  plain.RegisterVariation(optional);
  for (const auto& [name, unused] : optional.Values()) {
    if (values[name] == unused) values.erase(name);
  }
  values.erase("wdl");
  values["lambda"] = fmt::format("{:g} to {:g}", lambda().start, lambda().end);
  return values;
}

}  // namespace hone::nnue
