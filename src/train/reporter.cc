#include "train/reporter.h"

#include <cmath>

#include "base/log.h"
#include "optim/saved_state.h"
#include "train/host_view.h"

namespace hone {
namespace {

std::string Describe(const std::vector<Scalar>& scalars) {
  std::vector<std::string> parts;
  parts.reserve(scalars.size());
  for (const auto& [tag, value] : scalars) {
    parts.push_back(fmt::format("{} {:.6g}", tag.substr(tag.find('/') + 1), value));
  }
  return Join(parts, ", ");
}

std::vector<Scalar> Named(const std::vector<std::string>& tags,
                          const std::vector<double>& metrics) {
  std::vector<Scalar> scalars;
  scalars.reserve(tags.size());
  for (size_t i = 0; i < tags.size(); ++i) scalars.push_back({tags[i], metrics[i]});
  return scalars;
}

// A task that forms its own batches need not go by --batch-size.
std::string ExamplesInStep(const StepperInputs& in) {
  return in.task.batches_per_pass() > 0
             ? fmt::format("{:.4g} on average",
                           in.plan.examples_per_epoch / in.plan.steps_per_epoch)
             : FormatValue(in.options.batch_size * in.plan.batches_in_step);
}

void LogRanks(const StepperInputs& in) {
  const int ranks = in.ranks().size();
  if (in.options.cluster.async) {
    Log("{} ranks take part, and each step is the batch of one of them", ranks);
  } else if (in.plan.open_ended) {
    Log("{} ranks take a batch each in every step", ranks);
  } else {
    Log("{} ranks take a batch each, so the global batch is {}", ranks, ExamplesInStep(in));
  }
  if (in.plan.step_scale > 1) Log("Rates and counts of steps are scaled for these ranks");
}

}  // namespace

Reporter::Reporter(const StepperInputs& inputs)
    : in_(inputs), tags_(in_.task.traits().metrics), sums_(tags_.size()) {}

void Reporter::LogPlan(const std::string& schedule) const {
  if (in_.cluster != nullptr) LogRanks(in_);
  const RunPlan& plan = in_.plan;
  const std::string length =
      plan.open_ended ? "until the data ends"
                      : fmt::format("for {} steps ({:.4g} epochs) in batches of {}", plan.steps,
                                    plan.steps / plan.steps_per_epoch, ExamplesInStep(in_));
  const std::optional<double> rate = in_.options.optimizer.learning_rate;
  Log("Training {} weights {}, with {}{}", in_.parameters.layout.TrainedWeights(), length,
      in_.options.optimizer.MethodName(),
      rate ? fmt::format(" at rate {:g}, schedule {}", *rate, schedule) : "");
}

void Reporter::Open(int64_t step, bool validated) {
  const std::string& folder = in_.options.log_dir;
  if (folder.empty() || !in_.ranks().leads()) return;
  const int64_t withdrawn =
      training_.emplace(folder, MetricLog::kTraining).RestartAt(step == 0 ? 0 : step + 1);
  validation_.emplace(folder, MetricLog::kValidation).RestartAt(validated ? step + 1 : step);
  if (step > 0) return;
  if (withdrawn > 0) Warn("This run starts afresh, so its curves replace those in {}", folder);
  LogWeights(0);
}

void Reporter::Add(const StepResult& result) {
  for (size_t i = 0; i < sums_.size(); ++i) sums_[i] += result.sums[i];
  weight_ += result.batch.weight;
  gradient_norms_ += std::sqrt(result.gradient_squares);
  ++steps_;
  timed_examples_ += result.batch.examples;
  rate_ = result.rate;
}

void Reporter::AddRate(std::vector<Scalar>& scalars) const {
  if (in_.options.optimizer.learning_rate) scalars.push_back({in_.task.traits().rate_tag, rate_});
}

void Reporter::LogTraining(int64_t step) {
  if (weight_ == 0) return;
  const double carried = steps_ < in_.plan.log_interval ? last_weight_ : 0;
  train_loss_ = (sums_.front() + train_loss_.value_or(0) * carried) / (weight_ + carried);
  for (double& sum : sums_) sum /= weight_;
  std::vector<Scalar> scalars = Named(tags_, sums_);
  AddRate(scalars);
  if (gradient_norms_ > 0) {
    scalars.push_back({"parameters/gradient norm", gradient_norms_ / steps_});
  }
  if (timed_examples_ > 0) {
    scalars.push_back({"speed/examples per second", timed_examples_ / since_entry_.Seconds()});
  }
  if (in_.options.log_interval || Verbosity() > 0)
    Log("Step {}, training: {}", step, Describe(scalars));
  if (training_) training_->Write(step, scalars);
  sums_.assign(sums_.size(), 0);
  last_weight_ = std::exchange(weight_, 0);
  gradient_norms_ = 0;
  steps_ = timed_examples_ = 0;
  since_entry_.Restart();
}

void Reporter::LogValidation(int64_t step, const std::vector<double>& metrics) {
  std::vector<Scalar> scalars = Named(in_.task.traits().Validated(), metrics);
  Log("Step {}, validation: {}{}", step, Describe(scalars),
      train_loss_ ? fmt::format(" (training loss {:.6g})", *train_loss_) : "");
  if (step > 0) AddRate(scalars);
  if (validation_) validation_->Write(step, scalars);
  LogHistograms(validation_, step);
}

void Reporter::LogHistograms(std::optional<MetricLog>& log, int64_t step) const {
  if (!log) return;
  const HostView weights(in_.device, in_.parameters.weights);
  for (const Segment& segment : in_.parameters.layout.segments()) {
    log->Write(step, segment.name, Histogram::Of(weights[segment]));
  }
}

void Reporter::List(SavedState& state) {
  state.Add("log-sums", &sums_);
  state.Add("log-weight", &weight_);
  state.Add("log-gradient-norms", &gradient_norms_);
  state.Add("log-steps", &steps_);
  state.Add("log-rate", &rate_);
  state.Add("log-last-weight", &last_weight_);
  state.Add("train-loss", &train_loss_);
}

}  // namespace hone
