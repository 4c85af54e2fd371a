#include <csignal>

#include "support/kill_and_resume.h"
#include "support/ranks.h"

namespace hone::testing {
namespace {

class ClusterFaultsTest : public ::testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_MPI();
    std::string triples;
    for (int i = 0; i < 600; ++i) {
      triples += "e" + std::to_string(i % 53) + "\tr" + std::to_string(i % 5) + "\te" +
                 std::to_string(i * i % 59) + "\n";
    }
    WriteFile(dir_ / "graph.tsv", triples);
  }

  static std::string Trainer(const std::string& options, const std::string& model = "m") {
    return "kge-train-kvsall --use-gpu=no --dimension=8 --batch-size=16 --early-stopping=0 " +
           options + " graph.tsv " + model;
  }

  // Two ranks that would go on for days. Each writes its process number to a file.
  static std::string Endless(const std::string& options) {
    return Mpirun(2) + "bash -c 'echo $$ >pid.$OMPI_COMM_WORLD_RANK; exec " +
           Trainer("--steps=1000000000 --validation-interval=1000000000 " + options) + "'";
  }

  // Sends the signal to one rank, once there is a checkpoint.
  Outcome Interrupt(const std::string& options, int rank, int signal) {
    const std::string before = Newest();
    Job job(dir_, Endless("--checkpoint-seconds=0.2 " + options));
    EXPECT_TRUE(job.WaitUntil([&] { return Newest() != before; }));
    Signal(rank, signal);
    return job.Finish();
  }

  void Signal(int rank, int signal) const {
    kill(std::stoi(ReadFile(dir_ / ("pid." + std::to_string(rank)))), signal);
  }

  std::string Newest() const { return NewestCheckpoint(dir_ / "m.checkpoints"); }

  TempDir dir_;
};

// The status of `timeout`, which Mpirun puts around a job.
constexpr int kHung = 124;

TEST_F(ClusterFaultsTest, ASignalToOneRankStopsAllWithACheckpoint) {
  for (const std::string mode : {"", "--sync-interval=7", "--async"}) {
    const Outcome stopped = Interrupt(mode, 1, SIGUSR1);
    EXPECT_EQ(stopped.status, 128 + SIGUSR1) << stopped.err;
    EXPECT_TRUE(stopped.Logged("The same command carries on from step")) << stopped.err;
    EXPECT_EQ(stopped.Logged("Resuming at step"), !mode.empty()) << stopped.err;
  }
}

TEST_F(ClusterFaultsTest, ARankThatDiesOrFreezesEndsTheJob) {
  const Outcome killed = Interrupt("", 0, SIGKILL);
  EXPECT_EQ(killed.status, 128 + SIGKILL) << killed.err;

  const Outcome frozen = Interrupt("--rank-timeout=2", 1, SIGSTOP);
  EXPECT_TRUE(frozen.Logged("Resuming at step")) << frozen.err;
  EXPECT_TRUE(frozen.Logged("rank 1 has shown no sign of life")) << frozen.err;
  EXPECT_NE(frozen.status, 0);
  EXPECT_NE(frozen.status, kHung);
  ShellOk(dir_, "model-info m.checkpoints/" + Newest());
}

// As under srun --kill-on-bad-exit, which answers a rank's death with SIGTERM to the others.
TEST_F(ClusterFaultsTest, ARankThatIsToStopWaitsOnlyBrieflyForASilentOne) {
  Job job(dir_, Endless("--checkpoint-seconds=0.2 --rank-timeout=1000"));
  EXPECT_TRUE(job.WaitUntil([&] { return !Newest().empty(); }));
  Signal(1, SIGSTOP);
  Signal(0, SIGTERM);
  const Outcome outcome = job.Finish();
  EXPECT_TRUE(outcome.Logged("rank 1 has shown no sign of life")) << outcome.err;
  EXPECT_NE(outcome.status, 0);
}

TEST_F(ClusterFaultsTest, AFinishedModelOutlivesALastCheckpointThatFails) {
  ShellOk(dir_, Trainer("--steps=6 --stop-at-step=4") + " && mv m stage");
  ShellOk(dir_, "mkdir -p m.checkpoints/checkpoint-000000006.safetensors/in-the-way");
  const Outcome outcome = ShellOk(dir_, Mpirun(2) + Trainer("--steps=6"));
  EXPECT_TRUE(outcome.Logged("The last checkpoint is not written")) << outcome.err;
  ShellOk(dir_, "model-info m");
}

TEST_F(ClusterFaultsTest, RanksWithDifferentSettingsAreRefused) {
  const Outcome outcome =
      Shell(dir_, Mpirun(2) + "bash -c '" + Trainer("--steps=$((5 + OMPI_COMM_WORLD_RANK))") + "'");
  EXPECT_EQ(outcome.status, 255);
  EXPECT_TRUE(outcome.Logged("rank 0 has steps=5 and rank 1 has steps=6")) << outcome.err;
}

TEST_F(ClusterFaultsTest, CopiesThatCannotReachEachOtherAreRefused) {
  for (const std::string launcher : {"SLURM_STEP_NUM_TASKS=2 ", "PMI_SIZE=4 "}) {
    const Outcome outcome = Shell(dir_, launcher + Trainer("--steps=1"));
    EXPECT_EQ(outcome.status, 255);
    EXPECT_TRUE(outcome.Logged("srun --mpi=pmix")) << outcome.err;
  }
  EXPECT_EQ(dir_.List(), std::vector<std::string>{"graph.tsv"});
  // A batch script is one process, whatever it has been allotted.
  ShellOk(dir_, "SLURM_NTASKS=8 SLURM_PROCID=0 " + Trainer("--steps=1"));
}

TEST_F(ClusterFaultsTest, OnlyTheLeaderWritesAndReports) {
  const Outcome outcome =
      ShellOk(dir_, Mpirun(2) + Trainer("--steps=40 --async --log-dir=log --log-interval=20"));
  EXPECT_GE(outcome.Value("dropped-gradients"), 0);
  EXPECT_LE(outcome.Value("mean-staleness"), 1);
  EXPECT_TRUE(outcome.Logged("--log-dir=log"));
  EXPECT_EQ(outcome.err.find("--log-dir=log"), outcome.err.rfind("--log-dir=log"));
  EXPECT_EQ(outcome.err.find("train-loss="), outcome.err.rfind("train-loss="));
  EXPECT_EQ(ShellOk(dir_, "grep -c 'gradient norm' log/scalars.jsonl").out, "2\n");
}

}  // namespace
}  // namespace hone::testing
