#include "nnue/loss_options.h"

namespace hone::nnue {
namespace {

Loss DefaultLoss(const Architecture& net) {
  const auto scale = static_cast<float>(net.eval_scale);
  if (net.is_stockfish()) return {scale, {270, 340}, {270, 380}, 2.5};
  return {scale, {0, scale}, {0, scale}, 2};
}

std::optional<double> EitherSpelling(std::string_view prefix, std::optional<double> lambda,
                                     std::optional<double> wdl) {
  if (lambda && wdl) FailUsage("give --{0}lambda or --{0}wdl, not both", prefix);
  return wdl ? 1 - *wdl : lambda;
}

}  // namespace

LossOptions::LossOptions(const Architecture& net) : loss_(DefaultLoss(net)) {}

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
}

void LossOptions::RegisterSchedule(OptionSet& options) {
  options.Add("start-lambda", &start_lambda_, 0, 1, "Lambda at the first step; it moves linearly");
  options.Add("end-lambda", &end_lambda_, 0, 1, "Lambda at the last step, and in validation");
  options.Add("start-wdl", &start_wdl_, 0, 1, "1 - start-lambda");
  options.Add("end-wdl", &end_wdl_, 0, 1, "1 - end-lambda");
}

LambdaSchedule LossOptions::lambda() const {
  const std::optional<double> constant = EitherSpelling("", lambda_, wdl_);
  const std::optional<double> start = EitherSpelling("start-", start_lambda_, start_wdl_);
  const std::optional<double> end = EitherSpelling("end-", end_lambda_, end_wdl_);
  if (constant && start && end) {
    FailUsage("--{} has no effect when its start and end are given", wdl_ ? "wdl" : "lambda");
  }
  return {start.value_or(constant.value_or(1)), end.value_or(constant.value_or(1))};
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
  OptionValues values = options.Values();
  values.erase("wdl");
  values["lambda"] = fmt::format("{:g} to {:g}", lambda().start, lambda().end);
  return values;
}

}  // namespace hone::nnue
