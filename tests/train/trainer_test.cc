#include <cmath>
#include <filesystem>
#include <numeric>

#include "base/log.h"
#include "compute/device_options.h"
#include "lookup_task.h"
#include "support/devices.h"
#include "support/parse_options.h"
#include "support/testing.h"
#include "train/checkpoint_folder.h"

namespace hone::testing {
namespace {

namespace fs = std::filesystem;

struct Trained : TrainingResult {
  // Empty if the model was not saved.
  std::vector<float> weights;
  int64_t batches = 0;
  std::vector<double> progresses;
  std::vector<std::pair<int64_t, int64_t>> validated;
  bool counted = false;
  std::vector<UpdateOutcome> commits;
  std::vector<StepResult> reports;
  std::vector<size_t> settled_at;
};

class TrainerTest : public DeviceTest {
 protected:
  Trained Run(const std::string& options, const LookupSettings& settings = {},
              const std::string& out = "out") {
    if (!eager_) {
      eager_ = OpenDevice(
          {.use_gpu = device().is_gpu() ? UseGpu::kYes : UseGpu::kNo, .cuda_graphs = false});
    }
    Parameters parameters(*eager_, LookupTask::MakeLayout());
    parameters.weights.Upload(std::vector{first_weight_});
    LookupTask task(*eager_, parameters, settings);
    const Output output(dir_ / out, IfExists::kReplace);
    const OptionValues defaults = {
        {"batch-size", "8"}, {"epochs", "2"}, {"optimizer", "sgd"}, {"learning-rate", "2"}};
    TrainerOptions parsed = ParseOptions<TrainerOptions>(options, defaults);
    parsed.checkpoints_beside_output = checkpoints_beside_output_;
    std::vector<float> weights;
    const TrainingResult result =
        Train({*eager_, parameters, task, header_, seed_, output, starting_file_}, parsed,
              [&] { weights = parameters.weights.Download(); });
    return {result,       weights,      task.batches_made, task.progresses, task.validated,
            task.counted, task.commits, task.reports,      task.settled_at};
  }

  std::string CheckpointAt(int step) const {
    return dir_ / fmt::format("out.checkpoints/checkpoint-{:09}.safetensors", step);
  }

  static LookupSettings DyingAt(int64_t batch, LookupSettings settings = {}) {
    settings.dies_at = batch;
    return settings;
  }
  static LookupSettings Streamed(int64_t batches, std::vector<int64_t> poisoned = {}) {
    LookupSettings settings;
    settings.streamed_batches = batches;
    settings.traits.skip_non_finite = true;
    settings.poisoned = std::move(poisoned);
    return settings;
  }
  static LookupSettings Overfitting() {
    LookupSettings settings;
    settings.validation_share = 0.5;
    return settings;
  }

  TempDir dir_;
  std::unique_ptr<Device> eager_;
  ModelHeader header_ = {"lookup", {{"rows", "40"}}};
  uint64_t seed_ = 0;
  float first_weight_ = 0;
  std::string starting_file_;
  bool checkpoints_beside_output_ = true;
};

TEST_P(TrainerTest, LearnsAndLeavesNoLitter) {
  const Trained run = Run("--epochs=4.4");
  EXPECT_EQ(run.steps, 110);
  EXPECT_TRUE(run.finished);
  EXPECT_LT(*run.valid_loss, 0.01);
  EXPECT_LT(*run.train_loss, 0.01);
  EXPECT_EQ(run.progresses.front(), 0);
  EXPECT_EQ(run.progresses.back(), 1);
  EXPECT_TRUE(dir_.List().empty());
}

TEST_P(TrainerTest, TheRuleSeesTheMeanOrTheSum) {
  EXPECT_FLOAT_EQ(Run("--steps=1 --learning-rate=1").weights[0], 0.9 / 8);
  LookupSettings summed;
  summed.traits.divide_by_weight = false;
  EXPECT_FLOAT_EQ(Run("--steps=1 --learning-rate=1", summed).weights[0], 0.9);
}

TEST_P(TrainerTest, LookingAtARunDoesNotChangeIt) {
  for (const std::string options :
       {"--optimizer=ranger-lite", "--average-window=0.3", "--l2=0.01"}) {
    const Trained rarely = Run(options + " --validation-interval=1000 --steps-per-execution=7");
    const Trained often = Run(options + " --validation-interval=1 --steps-per-execution=1");
    EXPECT_EQ(rarely.weights, often.weights) << options;
    EXPECT_EQ(rarely.train_loss, often.train_loss) << options;
    EXPECT_EQ(rarely.valid_loss, often.valid_loss) << options;
  }
}

TEST_P(TrainerTest, StagesAndRestartsGiveTheUndisturbedModel) {
  for (const std::string options :
       {"--optimizer=adamw --learning-rate=0.1 --schedule=cosine --average-window=0.3",
        "--optimizer=ranger-lite --weight-decay=0.1 --schedule=one-cycle",
        "--optimizer=momentum --l2=0.01 --sparse-updates=exact",
        "--schedule=plateau --plateau-patience=1 --validation-interval=3 --keep-best",
        "--average-window=0.5 --average-on-cpu --early-stopping=9 --validation-interval=3"}) {
    const Trained whole = Run(options + " --resume=false", Overfitting());
    EXPECT_FALSE(Run(options + " --stop-at-step=7", Overfitting()).finished);
    EXPECT_FAILS(Run(options + " --checkpoint-interval=11", DyingAt(26, Overfitting())), "died");
    const Trained resumed = Run(options, Overfitting());
    EXPECT_EQ(resumed.batches, whole.steps - 22) << options;
    EXPECT_EQ(resumed.weights, whole.weights) << options;
    EXPECT_EQ(resumed.train_loss, whole.train_loss) << options;
    EXPECT_EQ(resumed.valid_loss, whole.valid_loss) << options;

    const Trained again = Run(options, Overfitting());
    EXPECT_EQ(again.batches, 0);
    EXPECT_EQ(again.weights, whole.weights) << options;
    EXPECT_EQ(again.valid_loss, whole.valid_loss) << options;
  }
}

TEST_P(TrainerTest, AnEarlierStageIsNeverGivenALaterModel) {
  const Trained first = Run("--stop-at-step=10");
  EXPECT_EQ(Run("--stop-at-step=10").weights, first.weights);
  Run("--stop-at-step=20");
  EXPECT_FAILS(Run("--stop-at-step=10"), "already at step 20");
  WriteFile(dir_ / "out", "the model");
  EXPECT_TRUE(Run("--stop-at-step=10").weights.empty());
}

TEST_P(TrainerTest, AnEarlierStageLeavesTheRunAloneAndReportsNoLaterLoss) {
  EXPECT_FAILS(Run("--checkpoint-interval=13 --validation-interval=10", DyingAt(15)), "died");
  WriteFile(dir_ / "out", "the model");
  const Trained earlier = Run("--stop-at-step=10 --validation-interval=10");
  EXPECT_TRUE(earlier.validated.empty());
  EXPECT_FALSE(earlier.train_loss);
  EXPECT_FALSE(earlier.valid_loss);
}

TEST_P(TrainerTest, NeverDeletesTheCheckpointThatItStartsFrom) {
  Run("--stop-at-step=10");
  starting_file_ = CheckpointAt(10);
  EXPECT_FAILS(Run("--resume=false"), "own checkpoint folder");
  EXPECT_TRUE(Run("", {}, "other").finished);
  EXPECT_TRUE(fs::exists(starting_file_));
}

TEST_P(TrainerTest, AFinishedModelIsSavedEvenIfItsCheckpointCannotBe) {
  const auto block_checkpoint = [&](int step) {
    LookupSettings settings;
    settings.on_batch = [this, step] { fs::create_directories(CheckpointAt(step)); };
    return settings;
  };
  EXPECT_EQ(Run("--checkpoint-interval=20", block_checkpoint(50)).weights,
            Run("", {}, "other").weights);
  EXPECT_FAILS(Run("--resume=false --stop-at-step=10", block_checkpoint(10)), "found a folder");
}

TEST_P(TrainerTest, SparseAndDenseRunsAgree) {
  const std::string options =
      "--optimizer=momentum --learning-rate=0.2 --l2=0.01 --schedule=linear";
  const std::vector<float> dense = Run(options + " --sparse-updates=off").weights;
  EXPECT_LT(RelativeError(Run(options + " --sparse-updates=exact").weights,
                          std::vector<double>(dense.begin(), dense.end())),
            1e-6);
}

TEST_P(TrainerTest, ACopyThatFallsBehindItsWeightsStopsTheRun) {
  LookupSettings settings;
  settings.spoils_at = 50;
  settings.spoilt_weight = 7;
  EXPECT_FAILS(Run("--optimizer=adam", settings), "changed without the copies");
}

TEST_P(TrainerTest, RefusesAChangedRunByName) {
  Run("--stop-at-step=5");
  EXPECT_FAILS(Run("--learning-rate=1"), "learning-rate was 2 and is now 1");
  EXPECT_FAILS(Run("--optimizer=adam"), "optimizer was sgd and is now adam");
  EXPECT_FAILS(Run("--schedule=cosine"), "schedule was constant and is now cosine");
  EXPECT_FAILS(Run("--epochs=3"), "was 2 epochs and is now 3 epochs");
  LookupSettings other;
  other.data = "b";
  EXPECT_FAILS(Run("", other), "data was a and is now b");
  seed_ = 1;
  EXPECT_FAILS(Run(""), "seed was 0 and is now 1");
  first_weight_ = 1;
  EXPECT_FAILS(Run(""), "the starting model was");
  header_.architecture["rows"] = "41";
  EXPECT_FAILS(Run(""), "architecture.rows was 40 and is now 41");
  EXPECT_EQ(Run("--resume=false").batches, 50);
}

TEST_P(TrainerTest, ADamagedCheckpointFallsBackToTheOneBefore) {
  const std::vector<float> whole = Run("--optimizer=adam").weights;
  const std::string options = "--optimizer=adam --checkpoint-interval=10 --keep-checkpoints=3";
  EXPECT_FAILS(Run(options, DyingAt(45)), "died");
  EXPECT_FALSE(fs::exists(CheckpointAt(10)));
  const auto flip = [&](int step, size_t from_end) {
    std::string bytes = ReadFile(CheckpointAt(step));
    bytes[bytes.size() - from_end] ^= 1;
    WriteFile(CheckpointAt(step), bytes);
  };
  flip(40, 5);
  fs::resize_file(CheckpointAt(30), 2000);
  const Trained resumed = Run(options);
  EXPECT_EQ(resumed.batches, 30);
  EXPECT_EQ(resumed.weights, whole);
  for (const int step : {30, 40, 50}) flip(step, 3000);
  EXPECT_FAILS(Run(options), "every checkpoint in");
}

TEST_P(TrainerTest, ADamagedCheckpointIsNotOneOfThoseKept) {
  const std::string options = "--keep-checkpoints=4 --checkpoint-interval=";
  EXPECT_FAILS(Run(options + "10", DyingAt(45)), "died");
  for (const int step : {20, 40}) fs::resize_file(CheckpointAt(step), 100);
  EXPECT_FAILS(Run(options + "41", DyingAt(45)), "died");
  for (const int step : {10, 30, 41}) EXPECT_TRUE(fs::exists(CheckpointAt(step))) << step;
  for (const int step : {20, 40}) EXPECT_FALSE(fs::exists(CheckpointAt(step))) << step;
}

TEST_P(TrainerTest, CheckpointsByTime) {
  EXPECT_FAILS(Run("--checkpoint-seconds=1e-9", DyingAt(4)), "died");
  EXPECT_EQ(Run("").batches, 47);
}

TEST_P(TrainerTest, TwoJobsCannotShareAFolder) {
  const CheckpointFolder held(dir_ / "out.checkpoints");
  EXPECT_FAILS(Run(""), "another job is using");
}

TEST_P(TrainerTest, NamesTheStepThatIsNotFiniteAndKeepsTheLastGoodCheckpoint) {
  LookupSettings settings;
  settings.poisoned = {23};
  const std::string options = "--checkpoint-interval=10 --steps-per-execution=100";
  EXPECT_FAILS(Run(options, settings), "step 23 (batch-23): the loss is not finite");
  EXPECT_FAILS(Run(options, settings), CheckpointAt(20));
  EXPECT_FALSE(fs::exists(CheckpointAt(30)));
  EXPECT_EQ(Run(options).weights, Run("", {}, "other").weights);
}

TEST_P(TrainerTest, SkipsAFewStepsIfTheTaskAllows) {
  LookupSettings settings;
  settings.traits.skip_non_finite = true;
  settings.poisoned = {23};
  EXPECT_LT(*Run("--steps=100", settings).valid_loss, 0.01);
  settings.poisoned.push_back(40);
  EXPECT_FAILS(Run("--steps=100", settings),
               "step 40 (batch-40): the loss is not finite, and so over 1%");
}

TEST_P(TrainerTest, DataOfUnknownLengthIsCountedOnlyIfTheRunNeedsIt) {
  const Trained once = Run("--epochs=1", Streamed(13));
  EXPECT_FALSE(once.counted);
  EXPECT_EQ(once.steps, 13);
  EXPECT_TRUE(once.finished);
  EXPECT_EQ(once.validated.size(), 2);
  EXPECT_FALSE(Run("--epochs=1 --schedule=step --decay-steps=5", Streamed(13)).counted);
  EXPECT_EQ(Run("--steps=13", Streamed(13)).weights, once.weights);
  EXPECT_EQ(Run("--epochs=3", Streamed(13)).steps, 39);
  for (const std::string options : {"--schedule=cosine", "--average-window=0.1", "--keep-best"}) {
    const Trained run = Run("--epochs=1 " + options, Streamed(13));
    EXPECT_TRUE(run.counted) << options;
    EXPECT_EQ(run.steps, 13) << options;
  }
  EXPECT_FAILS(Run("--epochs=1", Streamed(0)), "holds no example");
  EXPECT_FAILS(Run("--epochs=2", Streamed(0)), "holds no example");
}

TEST_P(TrainerTest, ARunOfUnknownLengthResumes) {
  const std::string options = "--epochs=1 --optimizer=kaldi --learning-rate=2 --momentum=0.5";
  const Trained whole = Run(options, Streamed(13));
  EXPECT_FAILS(Run(options + " --checkpoint-interval=4", DyingAt(7, Streamed(13))), "died");
  EXPECT_EQ(Run(options + " --stop-at-step=13", Streamed(13)).batches, 9);
  const Trained resumed = Run(options, Streamed(13));
  EXPECT_TRUE(resumed.finished);
  EXPECT_EQ(resumed.weights, whole.weights);
}

TEST_P(TrainerTest, SkipsInARunOfUnknownLengthAreJudgedAtItsEndUnlessHopeless) {
  EXPECT_EQ(Run("--epochs=1", Streamed(100, {1})).steps, 100);
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_FAILS(Run("--epochs=1 --checkpoint-interval=33", Streamed(99, {1})),
                 "1 of 99 steps were skipped");
  }
  std::vector<int64_t> all(1000);
  std::iota(all.begin(), all.end(), 1);
  EXPECT_FAILS(Run("--epochs=1 --resume=false", Streamed(1000, all)), "step 50 (batch-50)");
}

TEST_P(TrainerTest, TheTaskHearsOfEveryStepInOrder) {
  const Trained run =
      Run("--epochs=1 --optimizer=kaldi --learning-rate=2 --max-param-change=0.5 "
          "--steps-per-execution=7 --checkpoint-interval=45",
          Streamed(100, {9}));
  ASSERT_EQ(run.reports.size(), 100);
  ASSERT_EQ(run.commits.size(), 100);
  for (int i = 0; i < 100; ++i) {
    const UpdateOutcome& update = run.reports[i].update;
    EXPECT_EQ(run.reports[i].batch.name, fmt::format("batch-{}", i + 1));
    EXPECT_EQ(update.skip, i == 8);
    EXPECT_EQ(run.commits[i].skip, i == 8);
    EXPECT_EQ(run.commits[i].change_factor, update.change_factor);
    EXPECT_FLOAT_EQ(update.change_factor, std::min(1.0F, 0.5F / update.change_norm));
  }
  EXPECT_LT(run.reports.front().update.change_factor, 1);
  EXPECT_EQ(run.settled_at, (std::vector<size_t>{45, 90, 100}));
  EXPECT_EQ(Run("--resume=false --average-window=0.5").commits.size(), 50);
}

TEST_P(TrainerTest, AWeightThatIsNotFiniteIsNeverSkippedOrSaved) {
  LookupSettings settings = Streamed(200);
  settings.validation_examples = 0;
  settings.traits.gradient_scale = 1e-10;
  settings.traits.divide_by_weight = false;
  EXPECT_FAILS(Run("--epochs=1 --learning-rate=1e30 --tensor-rate=table=3e8", settings),
               "step 1 (batch-1): a gradient or an updated weight is not finite");
  settings.spoils_at = 200;
  EXPECT_FAILS(Run("--epochs=1 --learning-rate=0.1", settings), "step 200: a weight is not finite");
  settings.spoils_at = 2;
  EXPECT_FAILS(Run("--epochs=1 --checkpoint-interval=2", settings), "step 2: a weight is not");
}

TEST_P(TrainerTest, ATrainerMayHaveCheckpointsOnlyWhereAsked) {
  Run("--stop-at-step=10");
  checkpoints_beside_output_ = false;
  EXPECT_EQ(Run("--checkpoint-seconds=1e-9").batches, 50);
  EXPECT_FALSE(fs::exists(CheckpointAt(50)));
  EXPECT_EQ(Run("--checkpoint-dir=" + dir_ / "out.checkpoints").batches, 40);

  TrainerOptions parsed;
  parsed.checkpoints_beside_output = false;
  OptionSet options;
  parsed.Register(options);
  options.Set("checkpoint-interval", "5");
  EXPECT_FAILS(parsed.Finish(options), "no effect without --checkpoint-dir");
}

TEST_P(TrainerTest, StopsEarlyAndKeepsTheBestModel) {
  // Five steps take every weight a quarter of the way, so step 10 is nearest to half of it.
  const Trained early = Run("--early-stopping=3 --validation-interval=5", Overfitting());
  const Trained best = Run("--steps=10", Overfitting());
  EXPECT_EQ(early.steps, 25);
  EXPECT_EQ(early.weights, best.weights);
  EXPECT_EQ(early.valid_loss, best.valid_loss);

  LookupSettings by_accuracy;
  by_accuracy.traits.selection_metric = 1;
  by_accuracy.traits.higher_is_better = true;
  // Accuracy is 1 from the ninth visit of each row on.
  EXPECT_EQ(Run("--steps=100 --early-stopping=4 --validation-interval=5", by_accuracy).steps, 65);
}

TEST_P(TrainerTest, RollingValidationGoesRoundAndEndsWithAll) {
  const std::vector<std::pair<int64_t, int64_t>> expected = {
      {0, 20}, {20, 20}, {40, 10}, {0, 10}, {0, 50}};
  EXPECT_EQ(Run("--steps=30 --validation-interval=10 --rolling-validation=20").validated, expected);
}

TEST_P(TrainerTest, OwlqnSolvesALassoOverWholePassesAndResumes) {
  const std::string options = "--optimizer=owlqn --l1=0.0375 --batch-size=7";
  const Trained whole = Run(options);
  for (int row = 0; row < LookupTask::kRows; ++row) {
    const float shrunk = std::max(0.0F, LookupTask::Target(row) - 0.0375F * LookupTask::kRows);
    EXPECT_NEAR(whole.weights[row], shrunk, shrunk == 0 ? 0 : 1e-4);
  }
  EXPECT_LT(whole.steps, 20);
  Run(options + " --stop-at-step=1");
  EXPECT_EQ(Run(options).weights, whole.weights);
}

TEST_P(TrainerTest, AStageThatEndsWhereOwlqnConvergesStillHasItsModelJudged) {
  const std::string options = "--optimizer=owlqn --keep-best --validation-interval=1000";
  const Trained whole = Run(options);
  EXPECT_FALSE(Run(options + fmt::format(" --stop-at-step={}", whole.steps)).finished);
  EXPECT_EQ(Run(options).weights, whole.weights);
}

TEST_P(TrainerTest, WarnsOfAScheduleThatTheRunCutsShort) {
  const auto log_of = [&](const std::string& options) {
    ::testing::internal::CaptureStderr();
    Run(options);
    return ::testing::internal::GetCapturedStderr();
  };
  for (const std::string option : {"--warmup-steps=", "--schedule=step --decay-steps=",
                                   "--schedule=piecewise --rate-factors=0.1 --rate-boundaries="}) {
    EXPECT_NE(log_of(option + "50").find("50 steps ends before"), std::string::npos) << option;
    EXPECT_EQ(log_of(option + "49").find("ends before"), std::string::npos) << option;
  }
}

TEST_P(TrainerTest, RefusesOptionsThatWouldNotAct) {
  EXPECT_FAILS(Run("--steps=1 --epochs=1"), "--epochs has no effect");
  EXPECT_FAILS(Run("--steps=1 --epoch-size=1"), "--epoch-size has no effect");
  EXPECT_FAILS(Run("--optimizer=owlqn --schedule=cosine"), "--schedule has no effect");
  EXPECT_FAILS(Run("--average-on-cpu"), "--average-on-cpu has no effect");
  EXPECT_FAILS(Run("--average-window=0.1 --sparse-updates=exact"), "--average-window");
  EXPECT_FAILS(Run("--keep-best --rolling-validation=5"), "--rolling-validation");
  EXPECT_FAILS(Run("--schedule=plateau --final-rate-factor=2"), "--final-rate-factor below 1");
  LookupSettings blind;
  blind.validation_examples = 0;
  EXPECT_FAILS(Run("--schedule=plateau", blind), "--schedule=plateau needs validation data");
  EXPECT_FALSE(Run("", blind).valid_loss);
}

ON_EVERY_DEVICE(TrainerTest);

TEST(TrainerOptionsTest, AModelMayKnowTheRatesOfOtherRules) {
  for (const auto& [rule, rate] : {std::pair{"adamw", 0.5}, {"sgd", 10.0}, {"adadelta", 1.0}}) {
    TrainerOptions parsed;
    OptionSet options;
    parsed.Register(options, {{"learning-rate", "0.5"}, {"learning-rate/sgd", "10"}});
    options.Set("optimizer", rule);
    parsed.Finish(options);
    EXPECT_EQ(parsed.optimizer.learning_rate, rate) << rule;
  }
}

}  // namespace
}  // namespace hone::testing
