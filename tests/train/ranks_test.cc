#include "support/ranks.h"

#include <cmath>

#include "cluster/cluster.h"
#include "compute/cpu/cpu_device.h"
#include "regression_task.h"
#include "support/parse_options.h"
#include "support/rerun.h"
#include "train/agreement.h"
#include "train/trainer.h"

namespace hone::testing {
namespace {

using namespace std::chrono_literals;

constexpr int kRanks = 3;

struct Trained : TrainingResult {
  float seen() const { return weights[RegressionTask::MakeLayout()["seen"].offset]; }
  int64_t examples() const {
    int64_t sum = 0;
    for (const StepResult& report : reports) sum += report.batch.examples;
    return sum;
  }

  std::vector<float> weights;
  std::vector<StepResult> reports;
};

double Distance(const Trained& a, const Trained& b) {
  double largest = 0;
  for (int i = 0; i < RegressionTask::kWeights; ++i) {
    const double difference = std::abs(a.weights[i] - b.weights[i]);
    if (!(difference <= largest)) largest = difference;
  }
  return largest;
}

// The test's body runs on every rank, and so must make no assertion that returns early.
class RanksTest : public ::testing::Test {
 protected:
  void Check(FunctionRef<void()> body) {
    SKIP_WITHOUT_MPI();
    if (cluster_ == nullptr) return RerunAsRanks(kRanks);
    body();
  }

  Trained Run(Cluster* cluster, const std::string& options, const RegressionSettings& settings) {
    Parameters parameters(*device_, RegressionTask::MakeLayout());
    RegressionTask task(*device_, parameters, RanksOf(cluster), settings);
    std::string unwritten;
    const Output output(&unwritten);
    TrainerOptions parsed = ParseOptions<TrainerOptions>(
        options, {{"optimizer", "adam"}, {"learning-rate", "0.05"}, {"epsilon", "1e-4"}});
    parsed.checkpoints_beside_output = false;
    const TrainingResult result =
        Train({*device_, parameters, task, {"regression", {}}, 0, output, {}, {}, cluster}, parsed,
              [] {});
    return {result, parameters.weights.Download(), task.reports};
  }

  Trained Alone(const std::string& options, const RegressionSettings& settings = {}) {
    return Run(nullptr, options, settings);
  }

  Trained Together(const std::string& options, const RegressionSettings& settings = {}) {
    Trained trained = Run(cluster_, options, settings);
    std::vector<float> leaders = trained.weights;
    cluster_->Broadcast(std::as_writable_bytes(std::span(leaders)));
    EXPECT_EQ(trained.weights, leaders) << options;
    return trained;
  }

  // A new folder that all ranks know.
  std::string Checkpoints() {
    return " --checkpoint-dir=" + OfLeader(*cluster_, dir_ / std::to_string(++folders_));
  }

  void OnLeader(FunctionRef<void()> work) {
    if (cluster_->leads()) work();
    OnAnyRank(*cluster_, false);
  }

  Cluster* cluster_ = JoinCluster();
  std::unique_ptr<Device> device_ = cpu::NewDevice();
  TempDir dir_;
  int folders_ = 0;
};

// The last batch of each pass has one example, which leaves two ranks without any.
TEST_F(RanksTest, SummedGradientsGiveTheModelOfOneProcess) {
  Check([&] {
    for (const std::string options :
         {"", "--optimizer=momentum --learning-rate=5 --clip-norm=0.1",
          "--optimizer=ranger-lite --weight-decay=0.001", "--optimizer=ranger --average-window=0.3",
          "--max-param-change=0.3"}) {
      const std::string common = options + " --steps=50 --validation-interval=20";
      const Trained alone = Alone(common + " --batch-size=300", {.poisoned = 2345});
      for (const std::string sharded : {"false", "true"}) {
        const Trained ranks =
            Together(fmt::format("{} --batch-size=100 --shard-optimizer={}", common, sharded),
                     {.poisoned = 2345});
        EXPECT_LT(Distance(ranks, alone), 2e-5) << options << sharded;
        EXPECT_EQ(ranks.seen(), alone.seen());
        EXPECT_EQ(ranks.examples(), alone.examples());
        EXPECT_NEAR(*ranks.train_loss, *alone.train_loss, 1e-5);
        EXPECT_NEAR(*ranks.valid_loss, *alone.valid_loss, 1e-5);
        EXPECT_NEAR(ranks.reports.back().gradient_squares, alone.reports.back().gradient_squares,
                    1e-6);
      }
    }
    const std::string owlqn = "--optimizer=owlqn --l1=1e-4 --steps=5 --batch-size=";
    EXPECT_LT(Distance(Together(owlqn + "100"), Alone(owlqn + "300")), 1e-4);

    const RegressionSettings stream = {.streamed_examples = 902};
    EXPECT_LT(Distance(Together("--batch-size=100", stream), Alone("--batch-size=300", stream)),
              1e-6);

    const Trained wide = Together("--batch-size=100 --steps=50");
    for (const std::string sharded : {"false", "true"}) {
      const Trained narrow =
          Together("--batch-size=100 --steps=50 --gradient-bits=16 --shard-optimizer=" + sharded);
      EXPECT_GT(Distance(narrow, wide), 0);
      EXPECT_NEAR(*narrow.valid_loss / *wide.valid_loss, 1, 1e-3);
    }
  });
}

TEST_F(RanksTest, ACheckpointResumesOnAnyNumberOfRanks) {
  Check([&] {
    for (const std::string mode :
         {"--shard-optimizer=true --optimizer=ranger", "--sync-interval=4"}) {
      const std::string options = mode + " --batch-size=100 --steps=40";
      const std::string folder = Checkpoints();
      Together(options + folder + " --stop-at-step=16");
      EXPECT_EQ(Together(options + folder).weights, Together(options).weights) << mode;
    }

    // With the same global batch it is the same run.
    const std::string options = "--epochs=2 --schedule=linear --shard-optimizer=true";
    const Trained whole = Together(options + " --batch-size=100");
    std::string folder = Checkpoints();
    Together(options + folder + " --batch-size=100 --stop-at-step=10");
    OnLeader([&] { Alone(options + folder + " --batch-size=300 --stop-at-step=20"); });
    EXPECT_LT(Distance(Together(options + folder + " --batch-size=100"), whole), 2e-5);

    // With another, a quarter of the plan is still a quarter, and its steps keep their numbers.
    folder = Checkpoints();
    OnLeader([&] { Alone(options + folder + " --batch-size=100 --stop-at-step=30"); });
    const Trained rest = Together(options + folder + " --batch-size=100");
    EXPECT_EQ(rest.reports.front().step, 31);
    EXPECT_EQ(rest.steps, 30 + 31);
    EXPECT_DOUBLE_EQ(rest.reports.front().rate, whole.reports[10].rate);
    EXPECT_DOUBLE_EQ(rest.reports.back().rate, whole.reports.back().rate);
    OnLeader([&] {
      EXPECT_TRUE(Alone(options + folder + " --batch-size=100").reports.empty());
      EXPECT_FAILS(Alone("--epochs=3 --schedule=linear --batch-size=100" + folder), "was 2 epochs");
    });

    // Under --async, speech counts the data that it otherwise only reads to the end.
    folder = Checkpoints();
    OnLeader([&] {
      Alone("--batch-size=100 --stop-at-step=3" + folder, {.streamed_examples = 902});
      EXPECT_FAILS(Alone("--batch-size=100" + folder), "the end of the run was that of the data");
    });
  });
}

TEST_F(RanksTest, WhatIsGivenInStepsKeepsItsStepsOnOtherRanks) {
  Check([&] {
    for (const std::string schedule :
         {"--warmup-steps=40",
          "--schedule=piecewise --rate-boundaries=20:50 --rate-factors=0.5:0.1",
          "--schedule=step --decay-steps=25", "--schedule=cyclic --half-cycle-steps=17"}) {
      const std::string options = schedule + " --epochs=2 --batch-size=100";
      const Trained whole = Alone(options);
      const std::string folder = Checkpoints();
      OnLeader([&] { Alone(options + folder + " --stop-at-step=30"); });
      ::testing::internal::CaptureStderr();
      const Trained rest = Together(options + folder);
      EXPECT_EQ(::testing::internal::GetCapturedStderr().find("ends before"), std::string::npos);
      EXPECT_EQ(rest.reports.size(), 31);
      for (const StepResult& report : rest.reports) {
        EXPECT_EQ(report.rate, whole.reports[report.step - 1].rate) << schedule << report.step;
      }
    }
  });
}

TEST_F(RanksTest, RatesAndIntervalsScaleOnRequest) {
  Check([&] {
    const std::string common = "--batch-size=10 --schedule=piecewise --rate-factors=0.5 ";
    const Trained scaled = Together(
        common +
        "--scale-with-ranks --learning-rate=0.01 --steps=90 --warmup-steps=13 --rate-boundaries=61 "
        "--stop-at-step=75" +
        Checkpoints());
    const Trained by_hand =
        Together(common + "--learning-rate=0.03 --steps=25 --warmup-steps=4 --rate-boundaries=20");
    EXPECT_EQ(scaled.steps, 25);
    EXPECT_LT(Distance(scaled, by_hand), 1e-6);
  });
}

TEST_F(RanksTest, AveragingModelsLearnsAsWell) {
  Check([&] {
    // For one step of plain SGD, the mean of the models is the model of the mean gradient.
    const std::string sgd = "--batch-size=100 --optimizer=sgd --learning-rate=10 ";
    EXPECT_LT(Distance(Together(sgd + "--steps=1 --sync-interval=5"), Together(sgd + "--steps=1")),
              1e-6);

    const std::string options = "--batch-size=100 --epochs=20 --schedule=linear ";
    const Trained summed = Together(options);
    const Trained averaged =
        Together(options + "--sync-interval=8 --validation-interval=100", {.poisoned = 777});
    EXPECT_NEAR(*averaged.valid_loss / *summed.valid_loss, 1, 0.05);
    EXPECT_EQ(averaged.examples(), summed.examples());
    Together("--batch-size=100 --sync-interval=8", {.streamed_examples = 902});

    // The default validations bring no averages of their own.
    const std::string rare = "--batch-size=100 --steps=200 --sync-interval=90";
    EXPECT_EQ(Together(rare).weights, Together(rare + " --validation-interval=200").weights);
  });
}

TEST_F(RanksTest, AsynchronousTrainingOutrunsASlowRank) {
  Check([&] {
    const std::string options =
        "--batch-size=100 --epochs=20 --schedule=linear --validation-interval=200 ";
    const Trained synchronous = Together(options);
    for (const int slow : {0, 2}) {
      const Trained async = Together(options + "--async --learning-rate=0.02",
                                     {.delay = cluster_->rank() == slow ? 3ms : 0ms});
      EXPECT_NEAR(*async.valid_loss / *synchronous.valid_loss, 1, 0.05) << slow;
      EXPECT_EQ(async.steps, 1201);
      if (cluster_->leads()) {
        EXPECT_EQ(async.reports.size(), 1201);
      }
    }

    // Where nothing is dropped, a stream is read once and whole, across meetings.
    const Trained stream =
        Together("--batch-size=10 --async --max-staleness=1000 --validation-interval=7",
                 {.delay = cluster_->rank() * 200us, .streamed_examples = 902});
    if (cluster_->leads()) {
      EXPECT_EQ(stream.examples(), 902);
      EXPECT_GT(stream.seen(), 0);
    }

    const std::string staged =
        options + "--async --learning-rate=0.02 --average-window=0.1" + Checkpoints();
    EXPECT_EQ(Together(staged + " --stop-at-step=333").steps, 333);
    EXPECT_NEAR(*Together(staged).valid_loss / *synchronous.valid_loss, 1, 0.05);
  });
}

}  // namespace
}  // namespace hone::testing
