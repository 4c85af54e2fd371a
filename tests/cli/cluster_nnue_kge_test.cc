// Under the real mpirun, ranks must give the model of one process with their batches joined.

#include <algorithm>

#include "support/random_games.h"
#include "support/ranks.h"

namespace hone::testing {
namespace {

// Plain descent keeps rounding errors small, where an adaptive rule would blow up those of tiny
// gradients.
constexpr double kRounding = 2e-6;

class ClusterNnueTest : public ::testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_MPI();
    WriteBinpack(dir_ / "a.binpack", RandomGames(250, 1), 4000);
    WriteBinpack(dir_ / "b.binpack", RandomGames(100, 2), 4000);
    // With king buckets one process fuses its update with the backward pass, and ranks do not.
    ShellOk(dir_,
            "nnet-init --width=16 --mirror "
            "--king-buckets=0:0:1:1:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2 start");
  }

  // Two passes, of four blocks each.
  static std::string Train(const std::string& options, const std::string& model) {
    return "nnet-train --use-gpu=no --num-threads=1 --optimizer=sgd --learning-rate=1 --steps=50 "
           "--filter=none --shuffle-size=10000 --w1=4 --jitter-lambda-sample=0.1 "
           "--jitter-lambda-batch=0.1 " +
           options + " start a.binpack b.binpack " + model;
  }

  TempDir dir_;
};

TEST_F(ClusterNnueTest, TwoRanksAndThenThreeGiveTheModelOfOneProcess) {
  const Outcome alone = ShellOk(dir_, Train("--batch-size=1200", "alone"));
  ShellOk(dir_, Mpirun(2) + Train("--batch-size=600 --stop-at-step=23", "ranks"));
  const Outcome resumed = ShellOk(dir_, Mpirun(3) + Train("--batch-size=400", "ranks"));
  EXPECT_TRUE(resumed.Logged("Resuming")) << resumed.err;
  EXPECT_GT(LargestDifference(dir_ / "alone", dir_ / "start"), 1000 * kRounding);
  EXPECT_LT(LargestDifference(dir_ / "alone", dir_ / "ranks"), kRounding);
}

TEST_F(ClusterNnueTest, RanksRefuseSparseUpdates) {
  const Outcome outcome = Shell(dir_, Mpirun(2) + Train("--sparse-updates=lazy", "ranks"));
  EXPECT_NE(outcome.status, 0);
  EXPECT_NE(outcome.err.find("works in one process only"), std::string::npos) << outcome.err;
}

class ClusterKgeTest : public ::testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_MPI();
    std::string triples;
    for (int a = 0; a < 61; ++a) {
      for (int b = 0; b < 61; ++b) {
        if (a != b && (a / 6 == b / 6 || b == a * a % 61)) {
          triples += "p" + std::to_string(a) + "\tknows\tp" + std::to_string(b) + "\n";
        }
      }
    }
    WriteFile(dir_ / "graph.tsv", triples);
  }

  static std::string Command(const std::string& arguments) {
    return "kge-train-kvsall --use-gpu=no --num-threads=1 --dimension=18 " + arguments;
  }

  TempDir dir_;
};

TEST_F(ClusterKgeTest, ThreeRanksAndThenTwoGiveTheModelOfOneProcess) {
  const std::string train = Command(
      "--init-scale=0.3 --keep-best=false --early-stopping=0 "
      "--optimizer=sgd --learning-rate=1 --epochs=12 --warmup-epochs=2 --validation-epochs=3 ");
  const Outcome alone = ShellOk(dir_, train + "--batch-size=30 graph.tsv alone");
  // The last has one example, which leaves ranks empty.
  ASSERT_TRUE(alone.Logged("121 examples in 5 batches")) << alone.err;
  ShellOk(dir_, Mpirun(3) + train + "--batch-size=10 --stop-at-step=22 graph.tsv ranks");
  const Outcome resumed = ShellOk(dir_, Mpirun(2) + train + "--batch-size=15 graph.tsv ranks");
  EXPECT_TRUE(resumed.Logged("Resuming")) << resumed.err;
  EXPECT_NEAR(resumed.Value("valid-loss"), alone.Value("valid-loss"), 1e-4);
  EXPECT_LT(LargestDifference(dir_ / "alone", dir_ / "ranks"), kRounding);
  ShellOk(dir_, train + "--batch-size=15 graph.tsv half");
  EXPECT_GT(LargestDifference(dir_ / "alone", dir_ / "half"), 1000 * kRounding);

  const std::string measure = Command("--forward-only --initial-model=alone ");
  const Outcome one = ShellOk(dir_, measure + "--batch-size=30 graph.tsv");
  const Outcome three = ShellOk(dir_, Mpirun(3) + measure + "--batch-size=10 graph.tsv");
  EXPECT_EQ(std::ranges::count(three.out, '\n'), std::ranges::count(one.out, '\n'));
  for (const char* key : {"loss", "penalty", "examples"}) {
    EXPECT_NEAR(three.Value(key) / one.Value(key), 1, 1e-5) << key;
  }
}

TEST_F(ClusterKgeTest, ConvEsStatisticsAreThoseOfAllRanks) {
  const std::string train = Command("--scorer=conve --queries=sp_ --steps=1 --keep-best=false ");
  ShellOk(dir_, train + "--batch-size=90 graph.tsv alone");
  // Only the first layer's mean is the same in a share as in the whole.
  ShellOk(dir_, Mpirun(2) + train + "--batch-size=45 graph.tsv ranks");
  const std::vector<std::string> others = {"entities", "relations",  "weight",
                                           "bias",     "projection", "variance"};
  EXPECT_LT(LargestDifference(dir_ / "alone", dir_ / "ranks", others), 1e-7);
  ShellOk(dir_, train + "--batch-size=30 graph.tsv half");
  EXPECT_GT(LargestDifference(dir_ / "alone", dir_ / "half", others), 1e-5);
}

}  // namespace
}  // namespace hone::testing
