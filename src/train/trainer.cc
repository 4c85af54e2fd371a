#include "train/trainer.h"

#include <cmath>
#include <filesystem>
#include <numeric>

#include "base/hash.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/signals.h"
#include "train/checkpoint.h"
#include "train/checkpoint_folder.h"
#include "train/host_view.h"
#include "train/reporter.h"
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

bool IsPastStage(int64_t step, const TrainerOptions& options) {
  return step > options.stop_at_step.value_or(step);
}

class Loop {
 public:
  Loop(const TrainingJob& job, const TrainerOptions& options, const CheckpointFolder* folder)
      : options_(options),
        folder_(folder),
        traits_(job.task.traits()),
        plan_(options, job.task.examples_per_pass(), job.task.validation_examples(),
              job.device.is_gpu()),
        in_{job.device, job.parameters, job.task, options, plan_},
        stepper_(options.optimizer.method == Method::kOwlqn ? NewFullBatchStepper(in_)
                                                            : NewMinibatchStepper(in_)),
        reporter_(in_),
        validator_(in_, *stepper_, reporter_),
        run_{job.device, job.parameters, job.header, job.untrained, IdentityOf(job, options, plan_),
             {}} {
    SavedState& state = run_.saved;
    state.Add("step", &step_);
    state.Add("finished", &finished_);
    state.Add("validated-step", &validated_step_);
    state.Add("skipped-steps", &skipped_steps_);
    state.Add("examples-per-second", &examples_per_second_);
    state.Add("cursor", &cursor_);
    stepper_->List(state);
    validator_.List(state);
    reporter_.List(state);
    job.task.List(state);
  }

  // Leaves the weights that are to be kept in the parameters.
  TrainingResult Run() {
    const std::optional<double> rate = options_.optimizer.learning_rate;
    Log("Training {} weights for {} steps ({:.4g} epochs) in batches of {}, with {}{}",
        in_.parameters.layout.TrainedWeights(), plan_.steps, plan_.steps / plan_.steps_per_epoch,
        options_.batch_size, options_.optimizer.MethodName(),
        rate ? fmt::format(" at rate {:g}, schedule {}", *rate, run_.identity.at("schedule")) : "");
    Resume();
    if (IsPastStage(step_, options_)) return {step_, finished_, {}, {}};
    if (AtEnd() && validated_step_ == step_) {
      Log("This {} is already complete", finished_ ? "run" : "stage");
    } else {
      reporter_.Open(step_, validated_step_ == step_);
      RunSteps();
      in_.task.LogSummary();
      if (skipped_steps_ > 0) Warn("Skipped {} of {} steps", skipped_steps_, step_);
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

  void Resume() {
    if (folder_ == nullptr) return;
    if (!options_.resume) return folder_->Keep(0, 0);
    const std::optional<std::string> path = LoadCheckpoint(*folder_, run_);
    if (!path) return;
    newest_checkpoint_ = *path;
    if (!finished_) in_.task.Seek(cursor_);
    Log("Resuming at step {} from {}", step_, *path);
  }

  void RunSteps() {
    Review();
    const Stopwatch clock;
    reporter_.StartClock();
    const double examples_per_step = plan_.examples_per_epoch / plan_.steps_per_epoch;
    Progress progress("examples", plan_.steps * examples_per_step, step_ * examples_per_step);
    since_checkpoint_.Restart();
    while (!AtEnd()) {
      TakeStep();
      if (examples_ > 0) examples_per_second_ = examples_ / clock.Seconds();
      Review();
      if (!AtEnd() && CheckpointIsDue()) Checkpoint();
      const std::optional<double> loss = reporter_.train_loss();
      progress.Update(step_ * examples_per_step, loss ? fmt::format("loss {:.5g}", *loss) : "");
    }
  }

  void TakeStep() {
    const Stepper::Outcome outcome = stepper_->Step(step_);
    if (outcome == Stepper::Outcome::kInterrupted) Stop();
    if (outcome == Stepper::Outcome::kTaken) ++step_;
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
      examples_ += result.examples;
      if (!std::isfinite(std::reduce(result.sums.begin(), result.sums.end()))) {
        NotFinite(result.step, "the loss");
      } else if (!std::isfinite(result.gradient_squares)) {
        NotFinite(result.step, "a gradient or an updated weight");
      } else {
        reporter_.Add(result);
      }
    }
  }

  void NotFinite(int64_t step, std::string_view what) {
    const std::string left =
        newest_checkpoint_.empty()
            ? "No model is written"
            : "A new run can start from the last good checkpoint, " + newest_checkpoint_;
    if (!traits_.skip_non_finite) {
      Fail("step {}: {} is not finite; a lower --learning-rate or --clip-norm may help. {}", step,
           what, left);
    }
    if (++skipped_steps_ > traits_.most_skipped * plan_.steps) {
      Fail("step {}: {} is not finite, and so over {:g}% of all steps would be skipped. {}", step,
           what, 100 * traits_.most_skipped, left);
    }
    Warn("Skipping step {}: {} is not finite", step, what);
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
    cursor_ = in_.task.Cursor();
    WriteCheckpoint(folder_->PathOf(step_), run_);
    folder_->Keep(options_.keep_checkpoints, step_);
    newest_checkpoint_ = folder_->PathOf(step_);
    since_checkpoint_.Restart();
    Log("Wrote {}", newest_checkpoint_);
  }

  // A finished model is worth writing even where the larger checkpoint finds no room.
  void LastCheckpoint() {
    Collect();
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
  StepperInputs in_;
  std::unique_ptr<Stepper> stepper_;
  Reporter reporter_;
  Validator validator_;
  RunState run_;

  // These are saved.
  int64_t step_ = 0;
  bool finished_ = false;
  int64_t validated_step_ = -1;
  int64_t skipped_steps_ = 0;
  double examples_per_second_ = 0;
  std::string cursor_;

  int64_t examples_ = 0;
  std::string newest_checkpoint_;
  Stopwatch since_checkpoint_;
};

}  // namespace

TrainingResult Train(const TrainingJob& job, const TrainerOptions& options,
                     FunctionRef<void()> save) {
  CatchStopSignals();
  const std::unique_ptr<CheckpointFolder> folder = OpenFolder(job.output, options);
  if (folder) CheckStartsElsewhere(job.starting_file, *folder);
  // The task's own constraints must see what is frozen. A copy leaves each Segment where it is.
  const Layout adjusted = options.optimizer.Adjust(job.parameters.layout);
  job.parameters.layout = adjusted;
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
  save();
  if (result.train_loss) LogForScripts("train-loss", *result.train_loss);
  if (result.valid_loss) LogForScripts("valid-loss", *result.valid_loss);
  LogForScripts("examples-per-second", result.examples_per_second);
  return result;
}

}  // namespace hone
