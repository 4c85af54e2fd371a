#include "train/trainer.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/option_values.h"
#include "base/progress.h"
#include "base/signals.h"
#include "train/agreement.h"
#include "train/checkpointer.h"
#include "train/host_view.h"
#include "train/reporter.h"
#include "train/step_guard.h"
#include "train/validator.h"

namespace hone {
namespace {

OptionValues IdentityOf(const TrainingJob& job, const TrainerOptions& options, const RunPlan& plan,
                        bool has_checkpoints) {
  OptionValues identity = IdentityOf(options, plan);
  if (!has_checkpoints && job.cluster == nullptr) return identity;
  if (has_checkpoints) identity.merge(job.task.Identity());
  for (const auto& [name, value] : job.header.ToMetadata()) identity[name] = value;
  const HostView weights(job.device, job.parameters.weights);
  identity["the starting model"] =
      fmt::format("{:016x}", HashBytes(weights.data(), weights.bytes()));
  identity["seed"] = FormatValue(job.seed);
  return identity;
}

[[noreturn]] void FailEmpty() {
  Fail("the data holds no example to train on. No model is written");
}

// Besides the identity, what decides when ranks wait for each other.
void CheckRanksAgree(const StepperInputs& in, OptionValues identity) {
  identity.merge(ValuesOf(in.options));
  identity["a GPU"] = FormatValue(in.device.is_gpu());
  identity["examples in a pass"] = FormatValue(in.task.examples_per_pass());
  identity["validation examples"] = FormatValue(in.task.validation_examples());
  CheckSameAsLeader(in.ranks(), identity);
}

class Loop {
 public:
  Loop(const TrainingJob& job, const TrainerOptions& options, Checkpointer& checkpoints)
      : options_(options),
        checkpoints_(checkpoints),
        traits_(job.task.traits()),
        plan_(options, job.task, job.device.is_gpu(), RanksOf(job.cluster).size()),
        guard_(traits_, plan_),
        in_{job.device, job.parameters, job.task, options, plan_, job.cluster},
        run_{job.device, job.parameters, job.header, job.untrained, AgreedIdentity(job), {}},
        stepper_(NewStepper(in_)),
        reporter_(in_),
        validator_(in_, *stepper_, reporter_) {
    SavedState& state = run_.saved;
    state.Add("step", &step_);
    state.Add("planned-steps", &planned_steps_);
    state.Add("step-shift", &shift_);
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
    reporter_.LogPlan(run_.identity.at("schedule"));
    Resume();
    if (step_ > plan_.stop_at_step.value_or(step_)) {
      return {.steps = step_, .finished = finished_, .past_stage = true};
    }
    if (AtEnd() && validated_step_ == step_) {
      Log("This {} is already complete", finished_ ? "run" : "stage");
    } else {
      checkpoints_.CheckRoom(run_);
      reporter_.Open(step_, validated_step_ == step_);
      RunSteps();
      Collect();
      guard_.Conclude(step_, finished_);
      CheckWeights();
      in_.task.LogSummary();
      stepper_->LogSummary();
      // A short run leaves nothing behind; any other can tell a rerun that it is done.
      if (!finished_ || !checkpoints_.newest().empty() || !options_.checkpoint_dir.empty() ||
          options_.checkpoint_interval > 0 || options_.stop_at_step) {
        LastCheckpoint();
      }
    }
    stepper_->Publish();
    if (finished_) validator_.RestoreBest();
    return {
        step_, finished_, false, reporter_.train_loss(), validator_.loss(), examples_per_second_};
  }

 private:
  OptionValues AgreedIdentity(const TrainingJob& job) const {
    OptionValues identity = IdentityOf(job, options_, plan_, checkpoints_.enabled());
    if (job.cluster != nullptr) CheckRanksAgree(in_, identity);
    return identity;
  }

  bool AtEnd() const { return finished_ || step_ >= plan_.stop_at_step.value_or(plan_.steps); }

  void Resume() {
    if (!checkpoints_.Resume(run_)) return;
    plan_.CarryOn(step_, planned_steps_, shift_);
    if (plan_.planned_steps() != planned_steps_ && !finished_) {
      Log("With this number of ranks, the rest of the run takes {} steps", plan_.steps - step_);
    }
    planned_steps_ = plan_.planned_steps();
    shift_ = plan_.shift;
    // A finished run needs its data only to refresh the weights that it publishes, or to recognise
    // a stream, which its identity cannot hold.
    if (!finished_ || stepper_->publishes() || plan_.open_ended) in_.task.Seek(cursor_);
    Log("Resuming at step {} from {}", step_, checkpoints_.newest());
  }

  void RunSteps() {
    Review();
    if (!AtEnd() && StopSignalOfAnyRank(in_.ranks()) != 0) Stop();
    if (!in_.ranks().leads()) SetVerbosity(std::max(Verbosity(), -1));
    const Stopwatch clock;
    reporter_.StartClock();
    const double per_step = plan_.open_ended ? 1 : plan_.examples_per_epoch / plan_.steps_per_epoch;
    Progress progress(plan_.open_ended ? "steps" : "examples",
                      plan_.open_ended ? 0 : planned_steps_ * per_step,
                      (step_ + shift_) * per_step);
    checkpoints_.StartClock();
    while (!AtEnd()) {
      TakeStep();
      if (examples_ > 0) examples_per_second_ = examples_ / clock.Seconds();
      Review();
      const int64_t interval = plan_.checkpoint_interval;
      if (!AtEnd()) Pause(interval > 0 && step_ % interval == 0);
      const std::optional<double> loss = reporter_.train_loss();
      progress.Update((step_ + shift_) * per_step,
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
      if (guard_.Admit(result, checkpoints_.newest())) reporter_.Add(result);
    }
  }

  void CheckWeights() const {
    if (WeightsAreFinite(in_.device, in_.parameters)) return;
    StepGuard::FailNotFinite(fmt::format("step {}", step_), "a weight", checkpoints_.newest());
  }

  // Validates if that is due.
  void Review() {
    const bool scheduled = finished_ || step_ % plan_.validation_interval == 0;
    if (validated_step_ != step_ && (scheduled || AtEnd())) {
      Collect();
      // The end of a stage must not change the run, so only scheduled validations count.
      if (validator_.has_data()) Validate(scheduled);
      validated_step_ = step_;
    }
  }

  void Validate(bool counts) {
    if (!validator_.Validate(step_, AtEnd(), counts)) Stop();
    if (finished_ || !validator_.OutOfPatience()) return;
    Log("Stopping early: {} validations brought no new best", options_.early_stopping);
    finished_ = true;
    reporter_.LogTraining(step_);
  }

  // Answers a signal or the clock, as soon as all ranks can.
  void Pause(bool is_scheduled) {
    const bool wanted = StopSignal() != 0 || checkpoints_.TimeIsUp();
    if (stepper_->apart()) {
      if (wanted) stepper_->AskToMeet();
    } else if (OnAnyRank(in_.ranks(), wanted || is_scheduled)) {
      if (StopSignalOfAnyRank(in_.ranks()) != 0) Stop();
      Checkpoint();
    }
  }

  void Checkpoint() {
    if (!checkpoints_.enabled()) return;
    Collect();
    CheckWeights();
    in_.task.Settle();
    cursor_ = in_.task.Cursor();
    stepper_->Settle(cursor_);
    run_.untrained = in_.task.Untrained(run_.untrained);
    checkpoints_.Write(step_, run_);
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
    if (!checkpoints_.newest().empty()) Log("The same command carries on from step {}", step_);
    const int signal = StopSignalOfAnyRank(in_.ranks());
    if (in_.cluster != nullptr) in_.cluster->AgreeToExit();
    throw Stopped(signal, std::source_location::current());
  }

  const TrainerOptions& options_;
  Checkpointer& checkpoints_;
  TaskTraits traits_;
  RunPlan plan_;
  StepGuard guard_;
  StepperInputs in_;
  RunState run_;
  std::unique_ptr<Stepper> stepper_;
  Reporter reporter_;
  Validator validator_;

  // These are saved.
  int64_t step_ = 0;
  int64_t planned_steps_ = plan_.steps;
  int64_t shift_ = 0;
  bool finished_ = false;
  int64_t validated_step_ = -1;
  double examples_per_second_ = 0;
  std::string cursor_;

  int64_t examples_ = 0;
};

}  // namespace

TrainingResult Train(const TrainingJob& job, const TrainerOptions& options,
                     FunctionRef<void()> save) {
  uint64_t weights = 0;
  for (const Segment& segment : job.parameters.layout.segments()) weights += segment.size;
  job.output.RequireRoom(weights * sizeof(float));
  Checkpointer checkpoints(job, options, RanksOf(job.cluster));
  if (checkpoints.enabled()) CatchStopSignals();
  // The task's own constraints must see what is frozen. A copy leaves each Segment where it is.
  const Layout adjusted = options.optimizer.Adjust(job.parameters.layout);
  job.parameters.layout = adjusted;
  if (job.task.examples_per_pass() == 0 && options.NeedsLength()) {
    job.task.CountPass(options.batch_size * RanksOf(job.cluster).size());
    if (job.task.examples_per_pass() == 0) FailEmpty();
  }
  // The loop's memory is free again before the model is copied out.
  const TrainingResult result = Loop(job, options, checkpoints).Run();
  if (!RanksOf(job.cluster).leads()) return result;
  if (result.past_stage) {
    if (!WouldReplaceData(job.output.name())) {
      Fail("cannot write the model of --stop-at-step={}: the run in {} is already at step {}",
           *options.stop_at_step, checkpoints.folder(), result.steps);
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
