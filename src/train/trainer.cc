#include "train/trainer.h"

#include <filesystem>

#include "base/hash.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/signals.h"
#include "train/checkpoint.h"
#include "train/checkpoint_folder.h"
#include "train/host_view.h"
#include "train/reporter.h"
#include "train/step_guard.h"
#include "train/validator.h"

namespace hone {
namespace {

OptionValues IdentityOf(const TrainingJob& job, const TrainerOptions& options,
                        const RunPlan& plan) {
  OptionValues identity = IdentityOf(options, plan);
  identity.merge(job.task.Identity());
  for (const auto& [name, value] : job.header.ToMetadata()) identity[name] = value;
  const HostView weights(job.device, job.parameters.weights);
  identity["the starting model"] =
      fmt::format("{:016x}", HashBytes(weights.data(), weights.bytes()));
  identity["seed"] = FormatValue(job.seed);
  return identity;
}

// Null if there is nowhere to put checkpoints.
std::unique_ptr<CheckpointFolder> OpenFolder(const Output& output, const TrainerOptions& options) {
  if (!options.checkpoint_dir.empty()) {
    return std::make_unique<CheckpointFolder>(options.checkpoint_dir);
  }
  if (!options.checkpoints_beside_output) return nullptr;
  if (!output.folder().empty()) {
    return std::make_unique<CheckpointFolder>(output.name() + ".checkpoints");
  }
  if (options.stop_at_step || options.checkpoint_interval > 0) {
    FailUsage("--{} needs --checkpoint-dir, since {} is not a file",
              options.stop_at_step ? "stop-at-step" : "checkpoint-interval", output.name());
  }
  Log("Without --checkpoint-dir this run cannot resume, since {} is not a file", output.name());
  return nullptr;
}

// The run would delete that checkpoint, and could then never be repeated or resumed.
void CheckStartsElsewhere(const std::string& starting_file, const CheckpointFolder& folder) {
  for (const auto& [step, path] : folder.List()) {
    std::error_code absent;
    if (!std::filesystem::equivalent(starting_file, path, absent)) continue;
    FailUsage(
        "the starting model {} is in this run's own checkpoint folder. To resume, give the model "
        "that the run started from; for a new run, give another --checkpoint-dir",
        starting_file);
  }
}

[[noreturn]] void FailEmpty() {
  Fail("the data holds no example to train on. No model is written");
}

bool IsPastStage(int64_t step, const TrainerOptions& options) {
  return step > options.stop_at_step.value_or(step);
}

class Loop {
 public:
  Loop(const TrainingJob& job, const TrainerOptions& options, const CheckpointFolder* folder)
      : options_(options),
        folder_(folder),
        traits_(job.task.traits()),
        plan_(options, job.task, job.device.is_gpu()),
        guard_(traits_, plan_),
        in_{job.device, job.parameters, job.task, options, plan_},
        stepper_(options.optimizer.method == Method::kOwlqn ? NewFullBatchStepper(in_)
                                                            : NewMinibatchStepper(in_)),
        reporter_(in_),
        validator_(in_, *stepper_, reporter_),
        run_{job.device,
             job.parameters,
             job.header,
             job.untrained,
             folder != nullptr ? IdentityOf(job, options, plan_) : IdentityOf(options, plan_),
             {}} {
    SavedState& state = run_.saved;
    state.Add("step", &step_);
    state.Add("finished", &finished_);
    state.Add("validated-step", &validated_step_);
    state.Add("examples-per-second", &examples_per_second_);
    state.Add("cursor", &cursor_);
    guard_.List(state);
    stepper_->List(state);
    validator_.List(state);
    reporter_.List(state);
    job.task.List(state);
  }

  // Leaves the weights that are to be kept in the parameters.
  TrainingResult Run() {
    LogPlan();
    Resume();
    if (IsPastStage(step_, options_)) return {step_, finished_, {}, {}};
    if (AtEnd() && validated_step_ == step_) {
      Log("This {} is already complete", finished_ ? "run" : "stage");
    } else {
      reporter_.Open(step_, validated_step_ == step_);
      RunSteps();
      Collect();
      guard_.Conclude(step_, finished_);
      CheckWeights();
      in_.task.LogSummary();
      // A short run leaves nothing behind; any other can tell a rerun that it is done.
      if (!finished_ || !newest_checkpoint_.empty() || !options_.checkpoint_dir.empty() ||
          options_.checkpoint_interval > 0 || options_.stop_at_step) {
        LastCheckpoint();
      }
    }
    stepper_->Publish();
    if (finished_) validator_.RestoreBest();
    return {step_, finished_, reporter_.train_loss(), validator_.loss(), examples_per_second_};
  }

 private:
  bool AtEnd() const { return finished_ || step_ >= options_.stop_at_step.value_or(plan_.steps); }

  void LogPlan() const {
    const std::string size =
        in_.task.batches_per_pass() > 0
            ? fmt::format("{:.4g} on average", plan_.examples_per_epoch / plan_.steps_per_epoch)
            : FormatValue(options_.batch_size);
    const std::string length =
        plan_.open_ended ? "until the data ends"
                         : fmt::format("for {} steps ({:.4g} epochs) in batches of {}", plan_.steps,
                                       plan_.steps / plan_.steps_per_epoch, size);
    const std::optional<double> rate = options_.optimizer.learning_rate;
    Log("Training {} weights {}, with {}{}", in_.parameters.layout.TrainedWeights(), length,
        options_.optimizer.MethodName(),
        rate ? fmt::format(" at rate {:g}, schedule {}", *rate, run_.identity.at("schedule")) : "");
  }

  void Resume() {
    if (folder_ == nullptr) return;
    if (!options_.resume) return folder_->Keep(0, 0);
    const std::optional<std::string> path = LoadCheckpoint(*folder_, run_);
    if (!path) return;
    newest_checkpoint_ = *path;
    // A finished run needs its data only to refresh the weights that it publishes, or to recognise
    // a stream, which its identity cannot hold.
    if (!finished_ || stepper_->publishes() || plan_.open_ended) in_.task.Seek(cursor_);
    Log("Resuming at step {} from {}", step_, *path);
  }

  void RunSteps() {
    Review();
    const Stopwatch clock;
    reporter_.StartClock();
    const double per_step = plan_.open_ended ? 1 : plan_.examples_per_epoch / plan_.steps_per_epoch;
    Progress progress(plan_.open_ended ? "steps" : "examples",
                      plan_.open_ended ? 0 : plan_.steps * per_step, step_ * per_step);
    since_checkpoint_.Restart();
    while (!AtEnd()) {
      TakeStep();
      if (examples_ > 0) examples_per_second_ = examples_ / clock.Seconds();
      Review();
      if (!AtEnd() && CheckpointIsDue()) Checkpoint();
      const std::optional<double> loss = reporter_.train_loss();
      progress.Update(step_ * per_step,
                      loss && !traits_.logs_own_loss ? fmt::format("loss {:.5g}", *loss) : "");
    }
  }

  void TakeStep() {
    const Stepper::Outcome outcome = stepper_->Step(step_);
    if (outcome == Stepper::Outcome::kInterrupted) Stop();
    if (outcome == Stepper::Outcome::kTaken) ++step_;
    if (step_ == 0 && plan_.open_ended) FailEmpty();
    finished_ = outcome == Stepper::Outcome::kNothingLeft || step_ == plan_.steps;
    // If a stage ended here, its validation did not count, and the run's last one must.
    if (finished_ && step_ % plan_.validation_interval != 0) validated_step_ = -1;
    const bool logs = AtEnd() || step_ % plan_.log_interval == 0;
    if (logs || step_ % plan_.steps_per_execution == 0) Collect();
    if (logs) reporter_.LogTraining(step_);
    if (AtEnd() || step_ % plan_.validation_interval == 0) reporter_.LogWeights(step_);
  }

  void Collect() {
    for (const StepResult& result : stepper_->Collect()) {
      examples_ += result.batch.examples;
      if (guard_.Admit(result, newest_checkpoint_)) reporter_.Add(result);
    }
  }

  void CheckWeights() const {
    if (stepper_->WeightsAreFinite()) return;
    StepGuard::FailNotFinite(fmt::format("step {}", step_), "a weight", newest_checkpoint_);
  }

  // Validates if that is due, and answers a signal.
  void Review() {
    const bool scheduled = finished_ || step_ % plan_.validation_interval == 0;
    if (validated_step_ != step_ && (scheduled || AtEnd())) {
      Collect();
      // The end of a stage must not change the run, so only scheduled validations count.
      if (validator_.has_data()) Validate(scheduled);
      validated_step_ = step_;
    }
    if (StopSignal() != 0 && !AtEnd()) Stop();
  }

  void Validate(bool counts) {
    if (!validator_.Validate(step_, AtEnd(), counts)) Stop();
    if (finished_ || !validator_.OutOfPatience()) return;
    Log("Stopping early: {} validations brought no new best", options_.early_stopping);
    finished_ = true;
    reporter_.LogTraining(step_);
  }

  bool CheckpointIsDue() const {
    const int64_t interval = options_.checkpoint_interval;
    const double seconds = options_.checkpoint_seconds;
    return (interval > 0 && step_ % interval == 0) ||
           (seconds > 0 && since_checkpoint_.Seconds() >= seconds);
  }

  void Checkpoint() {
    if (folder_ == nullptr) return;
    Collect();
    CheckWeights();
    in_.task.Settle();
    cursor_ = in_.task.Cursor();
    run_.untrained = in_.task.Untrained(run_.untrained);
    WriteCheckpoint(folder_->PathOf(step_), run_);
    folder_->Keep(options_.keep_checkpoints, step_);
    newest_checkpoint_ = folder_->PathOf(step_);
    since_checkpoint_.Restart();
    Log("Wrote {}", newest_checkpoint_);
  }

  // A finished model is worth writing even where the larger checkpoint finds no room.
  void LastCheckpoint() {
    try {
      Checkpoint();
    } catch (const Error& error) {
      if (!finished_) throw;
      Warn("The last checkpoint is not written, so a rerun repeats some steps: {}", error.what());
    }
  }

  [[noreturn]] void Stop() {
    if (step_ > 0) Checkpoint();
    if (!newest_checkpoint_.empty()) Log("The same command carries on from step {}", step_);
    throw Stopped(StopSignal(), std::source_location::current());
  }

  const TrainerOptions& options_;
  const CheckpointFolder* folder_;
  TaskTraits traits_;
  RunPlan plan_;
  StepGuard guard_;
  StepperInputs in_;
  std::unique_ptr<Stepper> stepper_;
  Reporter reporter_;
  Validator validator_;
  RunState run_;

  // These are saved.
  int64_t step_ = 0;
  bool finished_ = false;
  int64_t validated_step_ = -1;
  double examples_per_second_ = 0;
  std::string cursor_;

  int64_t examples_ = 0;
  std::string newest_checkpoint_;
  Stopwatch since_checkpoint_;
};

}  // namespace

TrainingResult Train(const TrainingJob& job, const TrainerOptions& options,
                     FunctionRef<void()> save) {
  const std::unique_ptr<CheckpointFolder> folder = OpenFolder(job.output, options);
  if (folder) {
    CatchStopSignals();
    CheckStartsElsewhere(job.starting_file, *folder);
  }
  // The task's own constraints must see what is frozen. A copy leaves each Segment where it is.
  const Layout adjusted = options.optimizer.Adjust(job.parameters.layout);
  job.parameters.layout = adjusted;
  if (job.task.examples_per_pass() == 0 && options.NeedsLength()) {
    job.task.CountPass(options.batch_size);
    if (job.task.examples_per_pass() == 0) FailEmpty();
  }
  // The loop's memory is free again before the model is copied out.
  const TrainingResult result = Loop(job, options, folder.get()).Run();
  if (IsPastStage(result.steps, options)) {
    if (!WouldReplaceData(job.output.name())) {
      Fail("cannot write the model of --stop-at-step={}: the run in {} is already at step {}",
           *options.stop_at_step, folder->path(), result.steps);
    }
    Log("The run is past --stop-at-step, so {} stays as it is", job.output.name());
    return result;
  }
  // Saving may destroy the task, to free its memory.
  const bool logs_loss = result.train_loss && !job.task.traits().logs_own_loss;
  save();
  if (logs_loss) LogForScripts("train-loss", *result.train_loss);
  if (result.valid_loss) LogForScripts("valid-loss", *result.valid_loss);
  LogForScripts("examples-per-second", result.examples_per_second);
  return result;
}

}  // namespace hone
