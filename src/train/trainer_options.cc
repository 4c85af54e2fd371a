#include "train/trainer_options.h"

#include <algorithm>

#include "base/error.h"

namespace hone {
namespace {

constexpr std::string_view kRuleRatePrefix = "learning-rate/";
constexpr double kMost = 1e15;
constexpr int64_t kOwlqnIterations = 100;

// Such as --decay-epochs, or a tool's own --validation-epochs.
bool CountsEpochs(const OptionSet::Option& option) {
  return option.given && option.name.ends_with("-epochs");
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
  } else if (options.Given("steps") && !schedule.decay_epochs &&
             std::ranges::none_of(options.all(), CountsEpochs)) {
    options.Refuse({"epoch-size"},
                   "with --steps, unless an option such as --decay-epochs is given");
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

}  // namespace hone
