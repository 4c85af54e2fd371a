#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/round_up.h"
#include "train/task.h"
#include "train/trainer_options.h"

namespace hone {
namespace {

constexpr const char* kBatchesKey = "batches in a step";
// Also the length of a run that ends with its data.
constexpr double kMostSteps = 1e15;
constexpr int kGpuStepsPerExecution = 100;
// Default intervals aim at this many points on a curve.
constexpr int64_t kCurvePoints = 100;
constexpr int64_t kShortestLogInterval = 10;
constexpr int64_t kLongestLogInterval = 1000;
constexpr int64_t kOpenEndedLogInterval = 100;
// Examples trained on for each one validated, which keeps validation to a few percent of the time.
constexpr double kTrainingPerValidation = 20;
constexpr int64_t kFewestSteeringValidations = 20;

// Ranks that work apart must meet for a validation, so none is planned between two averages, or
// where there would be nothing to score or to draw.
int64_t DefaultValidationInterval(const TrainerOptions& options, int64_t steps,
                                  double share_of_step, int ranks) {
  if (share_of_step == 0 && options.log_dir.empty()) return steps;
  auto interval =
      std::max(steps / kCurvePoints, static_cast<int64_t>(kTrainingPerValidation * share_of_step));
  if (options.ValidationSteers()) interval = std::min(interval, steps / kFewestSteeringValidations);
  const int64_t grain = ranks > 1 ? options.cluster.sync_interval : 1;
  return std::max<int64_t>(DivideUp(interval, grain), 1) * grain;
}

void CheckCanValidate(const TrainerOptions& options, int64_t validation_examples) {
  if (validation_examples > 0) return;
  const char* needy = options.early_stopping > 0       ? "--early-stopping"
                      : *options.keep_best             ? "--keep-best"
                      : options.ValidationSteers()     ? "--schedule=plateau"
                      : options.rolling_validation > 0 ? "--rolling-validation"
                                                       : nullptr;
  if (needy != nullptr) FailUsage("{} needs validation data, and there is none", needy);
  if (options.validation_interval && options.log_dir.empty()) {
    FailUsage("--validation-interval has no effect without validation data or --log-dir");
  }
}

}  // namespace

RunPlan::RunPlan(const TrainerOptions& options, const Task& task, bool on_gpu, int ranks)
    : open_ended(task.examples_per_pass() == 0),
      batch_of_all_ranks(options.batch_size * ranks),
      batches_in_step(options.cluster.BatchesInStep(ranks)),
      step_scale(batches_in_step / options.cluster.BatchesInGivenStep(ranks)),
      examples_per_epoch(options.epoch_size ? *options.epoch_size : task.examples_per_pass()),
      stop_follows_plan_(options.cluster.scale_with_ranks) {
  const bool full_batch = options.optimizer.method == Method::kOwlqn;
  const auto steps_for = [&](double examples) {
    const int64_t batches = task.batches_per_pass();
    const double calls =
        batches > 0 ? examples / task.examples_per_pass() * batches : examples / batch_of_all_ranks;
    return calls * ranks / batches_in_step;
  };
  const auto scaled = [&](std::optional<int64_t> given) -> std::optional<int64_t> {
    return given > 0 ? std::max<int64_t>(1, *given / step_scale) : given;
  };
  steps_per_pass = steps_for(task.examples_per_pass());
  steps_per_epoch = full_batch ? 1 : steps_for(examples_per_epoch);
  // Less a hair, so that 1.1 epochs of 10 steps are 11 steps.
  const double by_epochs = std::ceil(options.epochs * steps_per_epoch * (1 - 1e-14));
  steps = scaled(options.steps)
              .value_or(open_ended ? kMostSteps : std::clamp(by_epochs, 1.0, kMostSteps));
  stop_at_step = scaled(options.stop_at_step);
  checkpoint_interval = *scaled(options.checkpoint_interval);

  const int64_t validation_examples = task.validation_examples();
  const double scored = options.rolling_validation > 0
                            ? std::min(options.rolling_validation, validation_examples)
                            : validation_examples;
  validation_interval =
      scaled(options.validation_interval)
          .value_or(open_ended ? steps
                               : DefaultValidationInterval(
                                     options, steps, scored * steps_per_epoch / examples_per_epoch,
                                     ranks));
  log_interval = scaled(options.log_interval)
                     .value_or(full_batch   ? 1
                               : open_ended ? kOpenEndedLogInterval
                                            : std::clamp(steps / kCurvePoints, kShortestLogInterval,
                                                         kLongestLogInterval));
  steps_per_execution =
      options.steps_per_execution.value_or(on_gpu && !full_batch ? kGpuStepsPerExecution : 1);
  CheckCanValidate(options, validation_examples);
}

void RunPlan::CarryOn(int64_t step, int64_t planned_before, int64_t shift_before) {
  int64_t place = step + shift_before;
  if (planned_before != steps) {
    const int64_t latest = place == planned_before ? steps : steps - 1;
    place = std::min<int64_t>(std::llround(1.0 * place / planned_before * steps), latest);
  }
  shift = place - step;
  steps -= shift;
  if (stop_at_step && stop_follows_plan_) *stop_at_step -= shift;
}

int64_t RunPlan::NextMilestone(int64_t done) const {
  int64_t next = std::min(steps, stop_at_step.value_or(steps));
  for (const int64_t interval : {validation_interval, checkpoint_interval}) {
    if (interval > 0) next = std::min(next, (done / interval + 1) * interval);
  }
  return next;
}

OptionValues IdentityOf(TrainerOptions options, const RunPlan& plan) {
  OptionSet settings;
  options.optimizer.Register(settings);
  options.schedule.Register(settings);
  options.average.Register(settings);
  OptionValues identity = settings.Values();
  identity.erase("average-on-cpu");
  identity["batch-size"] = FormatValue(options.batch_size);
  identity["steps (or epochs)"] =
      options.steps ? FormatValue(options.steps) : FormatValue(options.epochs) + " epochs";
  // A place in a plan says nothing about a run that has none, and the other way round.
  if (plan.open_ended) identity["the end of the run"] = "that of the data";
  identity[kBatchesKey] =
      fmt::format("{} of {}", plan.batches_in_step, plan.batch_of_all_ranks / options.batch_size);
  identity["scale-with-ranks"] = FormatValue(options.cluster.scale_with_ranks);
  identity["epoch-size"] = FormatValue(options.epoch_size);
  identity["early-stopping"] = FormatValue(options.early_stopping);
  identity["keep-best"] = FormatValue(options.keep_best);
  if (options.ValidationSteers()) {
    identity["validation-interval"] = FormatValue(plan.validation_interval);
  }
  return identity;
}

void ExcuseOtherRanks(OptionValues& before, OptionValues& now) {
  if (before[kBatchesKey] == now[kBatchesKey]) return;
  // The last two may have been worked out from epochs.
  for (const char* key :
       {kBatchesKey, "batch-size", "minibatch-size", "validation-interval", "warmup-steps"}) {
    before.erase(key);
    now.erase(key);
  }
}

}  // namespace hone
