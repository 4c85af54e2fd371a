#include "train/trainer_options.h"

#include <algorithm>
#include <cmath>

#include "base/round_up.h"
#include "train/task.h"

namespace hone {
namespace {

constexpr std::string_view kRuleRatePrefix = "learning-rate/";
constexpr const char* kBatchesKey = "batches in a step";
constexpr double kMost = 1e15;
constexpr int64_t kOwlqnIterations = 100;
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

void TrainerOptions::Register(OptionSet& options, const OptionValues& defaults) {
  OptionValues plain_defaults;
  for (const auto& [name, value] : defaults) {
    if (name.starts_with(kRuleRatePrefix)) {
      ParseValue(value, optimizer.model_rates[name.substr(kRuleRatePrefix.size())]);
    } else {
      plain_defaults[name] = value;
    }
  }
  options.Section("Length of the run");
  options.Add("batch-size", &batch_size, 1, 1 << 30, "Examples in a step, for each process");
  options.Add("steps", &steps, 1, kMost, "Updates in the whole run, in place of --epochs");
  options.Add("epochs", &epochs, 1e-12, kMost, "Length of the whole run; need not be whole");
  options.Add("epoch-size", &epoch_size, 1, kMost,
              "Examples in an epoch; by default one pass over the data");
  options.Add("stop-at-step", &stop_at_step, 1, kMost,
              "End a stage here, with a checkpoint and a model; the next call carries on");
  options.Add("steps-per-execution", &steps_per_execution, 1, 1e5,
              "Steps queued between looks at their results: 100 on a GPU, else 1. It changes no "
              "result");
  optimizer.Register(options);
  schedule.Register(options);
  average.Register(options);
  cluster.Register(options);

  options.Section("Validation");
  options.Add(
      "validation-interval", &validation_interval, 1, kMost,
      "Steps between validations; by default up to 100 a run, at a small share of its time");
  options.Add("rolling-validation", &rolling_validation, 0, kMost,
              "Score only this many examples each time, the next in turn; 0 scores all. The last "
              "validation always scores all");
  options.Add("early-stopping", &early_stopping, 0, 1e9,
              "End after this many validations without a new best; 0 never does");
  options.Add(
      "keep-best", &keep_best,
      "Write the model that validated best, not the last; by default with --early-stopping");

  options.Section("Checkpoints and logs");
  options.Add("checkpoint-dir", &checkpoint_dir,
              std::string("Where checkpoints are written and resumed from; by default ") +
                  (checkpoints_beside_output ? "MODEL-OUT.checkpoints" : "there are none"));
  options.Add("checkpoint-interval", &checkpoint_interval, 0, kMost,
              "Steps between checkpoints; 0 goes by time alone");
  options.Add("checkpoint-seconds", &checkpoint_seconds, 0, kMost,
              "Time between checkpoints; 0 goes by steps alone");
  options.Add("keep-checkpoints", &keep_checkpoints, 1, 1e9, "How many of the newest are kept");
  options.Add("resume", &resume, "false deletes the checkpoints that are there and starts afresh");
  options.Add("log-dir", &log_dir, "Folder for TensorBoard's events and scalars.jsonl");
  options.Add("log-interval", &log_interval, 1, kMost,
              "Steps over which training figures are averaged; by default a hundredth of the run, "
              "from 10 to 1000");
  for (const auto& [name, value] : plain_defaults) options.SetDefault(name, value);
}

void TrainerOptions::Finish(const OptionSet& options) {
  if (options.Given("steps")) options.Refuse({"epochs"}, "with --steps");
  if (options.Given("epochs")) steps.reset();
  if (!checkpoints_beside_output && checkpoint_dir.empty()) {
    options.Refuse(
        {"stop-at-step", "checkpoint-interval", "checkpoint-seconds", "keep-checkpoints", "resume"},
        "without --checkpoint-dir");
  }
  optimizer.Finish(options);
  if (optimizer.method == Method::kOwlqn) {
    options.Refuse(
        {"schedule", "warmup-steps", "warmup-fraction", "average-window", "steps-per-execution"},
        "with --optimizer=owlqn");
    schedule.kind = ScheduleKind::kConstant;
    schedule.warmup_steps = 0;
    schedule.warmup_fraction.reset();
    average.window = 0;
    if (!options.Given("steps") && !options.Given("epochs")) steps = kOwlqnIterations;
  } else if (options.Given("steps") && !schedule.decay_epochs) {
    options.Refuse({"epoch-size"}, "with --steps, unless --decay-epochs is given");
  }
  schedule.Finish(options);
  average.Finish(options);
  cluster.Finish(options, optimizer.method == Method::kOwlqn, average.window > 0);
  // The average reads every weight after every step, so none may be out of date.
  if (average.window > 0 && optimizer.sparse != SparseUpdates::kLazy) {
    if (optimizer.sparse == SparseUpdates::kExact && options.Given("sparse-updates")) {
      FailUsage("--sparse-updates=exact cannot be combined with --average-window");
    }
    optimizer.sparse = SparseUpdates::kOff;
  }
  keep_best = keep_best.value_or(early_stopping > 0);
  if (rolling_validation > 0 && ValidationSteers()) {
    FailUsage(
        "--rolling-validation scores other examples each time, so --early-stopping, "
        "--keep-best and --schedule=plateau cannot compare its results");
  }
}

bool TrainerOptions::NeedsLength() const {
  return steps || epochs != 1 || epoch_size || optimizer.method == Method::kOwlqn ||
         schedule.NeedsLength() || average.window > 0 ||
         (ValidationSteers() && !validation_interval);
}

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
  steps = scaled(options.steps).value_or(open_ended ? kMost : std::clamp(by_epochs, 1.0, kMost));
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
