#include "policy/kind.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/log.h"
#include "base/stopwatch.h"
#include "games/training_data.h"
#include "io/shared_input.h"
#include "policy/refresh.h"
#include "policy/runner.h"
#include "train/trainer_options.h"

namespace hone::policy {
namespace {

constexpr double kDefaultL2 = 2e-4;
// Adam moves every weight by about its rate, so a wider layer needs a lower one.
constexpr double kRateTimesChannels = 0.32;
constexpr double kHighestDefaultRate = 0.01;

// A resume may bring a newer teacher, so only the fact of one counts.
OptionValues IdentityOf(Objective objective) {
  OptionSet options;
  objective.loss.Register(options);
  objective.loss.RegisterDistillation(options);
  OptionValues identity = options.Values();
  identity["teacher"] = objective.teacher.empty() ? "" : "given";
  return identity;
}

class PolicyTask final : public Task {
 public:
  PolicyTask(const Architecture& net, const Objective& objective,
             const games::TrainingDataOptions& data, int64_t refresh_positions, bool fuse,
             const TaskInputs& inputs)
      : ranks_(inputs.ranks),
        objective_(objective),
        refresh_positions_(refresh_positions),
        runner_(inputs.device, net, inputs.parameters, objective, inputs.batch_size, fuse),
        data_(inputs.files, data, inputs.seed, inputs.trainer->steps.value_or(0)) {
    const RunPlan plan(*inputs.trainer, *this, inputs.device.is_gpu(), ranks_.size());
    steps_in_update_ = plan.step_scale;
    if (data.window.enabled() && inputs.trainer->steps) planned_updates_ = plan.steps;
    if (!data_.has_search_values()) {
      Log("These games have no search values, so they give that head no weight");
    }
  }

  TaskTraits traits() const override {
    return {.metrics = objective_.Tags(), .gradient_scale = kGradientScale};
  }
  double examples_per_pass() const override { return data_.positions_per_pass(); }

  Batch NextBatch(int64_t examples, double progress) override {
    const int64_t done = UpdatesDone(progress);
    const Stopwatch wait;
    data_.Next(examples, {done * steps_in_update_, steps_in_update_}, ranks_, samples_);
    seconds_waited_ += wait.Seconds();
    runner_.Send(samples_, done + 1);
    const int64_t own = std::ssize(samples_.planes);
    return {static_cast<uint64_t>(own), own, static_cast<double>(own)};
  }
  void Step(double* metrics) override { runner_.Step(metrics); }
  void Pool(Exchange& exchange) override { runner_.Pool(exchange); }
  void Commit(const UpdateOutcome* outcome) override { runner_.Commit(outcome); }
  void Refresh() override { runner_.Refresh(data_, refresh_positions_); }

  int64_t validation_examples() const override { return data_.validation_positions(); }
  Evaluation Validate(int64_t first, int64_t count) override {
    for (const int64_t end = first + count; first < end; first += runner_.batch_size()) {
      data_.ReadValidation(first, std::min<int64_t>(runner_.batch_size(), end - first), samples_);
      runner_.Score(samples_);
    }
    return runner_.TakeScores();
  }

  std::string Cursor() const override { return data_.Cursor(); }
  void Seek(const std::string& cursor) override { data_.Seek(cursor); }
  OptionValues Identity() const override {
    OptionValues identity = IdentityOf(objective_);
    identity.merge(data_.Identity());
    return identity;
  }

  void LogSummary() const override {
    std::array seconds = {seconds_waited_, since_opened_.Seconds()};
    ranks_.Sum(seconds);
    const auto [waited, in_all] = seconds;
    Log("Spent {:.2f} seconds waiting for data, {:.1f}% of the time", waited / ranks_.size(),
        100 * waited / in_all);
  }

 private:
  // A resume on other ranks rounds the place in the run. A window must round alike, or the last
  // step of a stage could ask for games that are yet to be played.
  int64_t UpdatesDone(double progress) const {
    if (!planned_updates_) return data_.steps_taken() / steps_in_update_;
    return std::llround(progress * static_cast<double>(*planned_updates_ - 1));
  }

  Ranks& ranks_;
  // Of the steps that options count.
  int steps_in_update_ = 1;
  std::optional<int64_t> planned_updates_;
  Objective objective_;
  int64_t refresh_positions_;
  // Before the data, so that a bad teacher or batch size fails at once.
  Runner runner_;
  games::TrainingData data_;
  games::SampleBatch samples_;
  Stopwatch since_opened_;
  double seconds_waited_ = 0;
};

class PolicyKind : public ModelKind {
 public:
  explicit PolicyKind(const Architecture& net) : net_(net) {}

  void Register(OptionSet& options, Use use) override {
    parsed_ = &options;
    options.Section("Loss");
    objective_.loss.Register(options);
    if (use == Use::kEvaluation) {
      options.Add("l2", &objective_.l2, 0, 1e30, "That of training, whose term `loss` includes");
    }
    options.Section("Distillation");
    options.Add("teacher", &objective_.teacher, "A policy network whose policy this one learns");
    objective_.loss.RegisterDistillation(options);
    if (use == Use::kEvaluation) {
      evaluation_data_.Register(options);
    } else {
      training_data_.Register(options);
      options.Section("Batch norm");
      options.Add("refresh-positions", &refresh_positions_, 1, 1e12,
                  "Positions on which its statistics are measured again for averaged weights");
    }
    options.Section("Device");
    options.Add("fused-convolutions", &fuse_,
                "Let a GPU in mixed precision fuse convolutions with batch norm; speed unmeasured");
  }

  // ChessCoach's momentum and piecewise rate need very long runs, so they act only when chosen.
  OptionValues TrainerDefaults() const override {
    const std::string rate =
        fmt::format("{:.3g}", std::min(kRateTimesChannels / net_.channels, kHighestDefaultRate));
    return {{"batch-size", FormatValue(kDefaultBatchSize)},
            {"epochs", "4"},
            {"optimizer", "adam"},
            {"momentum-form", "velocity"},
            {"learning-rate", rate},
            {"learning-rate/adamw", rate},
            {"learning-rate/momentum", "0.02"},
            {"learning-rate/sgd", "0.2"},
            {"l2", FormatValue(kDefaultL2)},
            {"schedule", "linear"},
            {"warmup-fraction", "0.02"},
            {"boundary-fractions", "0.1428571:0.4285714:0.7142857"},
            {"rate-factors", "0.125:0.0125:0.00125"}};
  }

  Layout layout() const override { return net_.layout(); }
  std::vector<std::string> OtherModels() const override { return {objective_.teacher}; }

  std::unique_ptr<Task> NewTask(const TaskInputs& inputs) const override {
    const TrainerOptions& trainer = *inputs.trainer;
    if (trainer.optimizer.method == Method::kOwlqn) {
      FailUsage("--optimizer=owlqn makes no steps in which batch norm could gather its statistics");
    }
    if (trainer.average.window == 0 && trainer.optimizer.method != Method::kRangerLite) {
      parsed_->Refuse({"refresh-positions"}, "without --average-window");
    }
    if (trainer.cluster.async && inputs.ranks.size() > 1 && training_data_.window.enabled()) {
      FailUsage("--window-total-games needs ranks that keep in step, so it excludes --async");
    }
    for (const auto& names : {inputs.files, training_data_.validation_data, OtherModels()}) {
      for (const std::string& name : names) CheckEveryRankCanRead(name, inputs.ranks);
    }
    // The L2 term that is logged goes by --tensor-decay too.
    inputs.parameters.layout = trainer.optimizer.Adjust(inputs.parameters.layout);
    Objective objective = CheckedObjective();
    objective.l2 = *trainer.optimizer.l2;
    return std::make_unique<PolicyTask>(net_, objective, training_data_, refresh_positions_, fuse_,
                                        inputs);
  }

  std::vector<std::string> EvaluationKeys() const override { return objective_.Keys(); }

  Evaluation Evaluate(const TaskInputs& inputs) const override {
    Runner runner(inputs.device, net_, inputs.parameters, CheckedObjective(), inputs.batch_size,
                  fuse_);
    games::ReadEveryPosition(inputs.files, evaluation_data_, inputs.batch_size,
                             [&](const games::SampleBatch& samples) { runner.Score(samples); });
    return runner.TakeScores();
  }

 private:
  const Objective& CheckedObjective() const {
    if (objective_.teacher.empty()) {
      parsed_->Refuse({"temperature", "distillation-weight"}, "without --teacher");
    }
    return objective_;
  }

  Architecture net_;
  const OptionSet* parsed_ = nullptr;
  Objective objective_{{}, "", kDefaultL2};
  games::TrainingDataOptions training_data_;
  games::EvaluationDataOptions evaluation_data_;
  int64_t refresh_positions_ = kDefaultRefreshPositions;
  bool fuse_ = false;
};

}  // namespace

std::unique_ptr<ModelKind> NewKind(const Model& model) {
  return std::make_unique<PolicyKind>(Architecture::FromHeader(model.header, model.source));
}

}  // namespace hone::policy
