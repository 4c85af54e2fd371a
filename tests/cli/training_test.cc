#include <csignal>
#include <filesystem>

#include "base/format.h"
#include "nnet/model.h"
#include "support/commands.h"
#include "support/kill_and_resume.h"
#include "support/random_games.h"

namespace hone::testing {
namespace {

namespace fs = std::filesystem;

class TrainingTest : public ::testing::Test {
 protected:
  TrainingTest() {
    WriteBinpack(dir_ / "games.binpack", RandomGames(200, 1));
    ShellOk(dir_, "nnet-init --width=32 --hidden=16 0.model");
  }

  static std::string Command(const std::string& options, const std::string& out = "out.model") {
    return "nnet-train --use-gpu=no --num-threads=2 --batch-size=256 --validation-fraction=0.1 "
           "--shuffle-size=20000 " +
           options + " 0.model games.binpack " + out;
  }
  Outcome Train(const std::string& options) { return Shell(dir_, Command(options)); }

  // Runs Python code that fails by an assert.
  void ExpectPython(const std::string& code) {
    WriteFile(dir_ / "check.py", code);
    const Outcome outcome = Shell(dir_, "python3 check.py");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
  }

  TempDir dir_;
};

TEST_F(TrainingTest, AShortRunLeavesOnlyItsModelAndCanBeRedoneDifferently) {
  const Outcome first = Train("--steps=60");
  ASSERT_EQ(first.status, 0) << first.err;
  EXPECT_TRUE(first.Logged("Step 0, validation"));
  EXPECT_GT(first.Value("train-loss"), 0);
  EXPECT_GT(first.Value("examples-per-second"), 0);
  EXPECT_LT(Train("--steps=200").Value("valid-loss"), first.Value("valid-loss"));
  EXPECT_EQ(dir_.List(), (std::vector<std::string>{"0.model", "games.binpack", "out.model"}));
}

TEST_F(TrainingTest, ACheckpointOpensAsAModel) {
  ShellOk(dir_, Command("--steps=5 --checkpoint-dir=saved"));
  EXPECT_EQ(ShellOk(dir_, "nnet-evaluate saved/* games.binpack").out,
            ShellOk(dir_, "nnet-evaluate out.model games.binpack").out);
  ShellOk(dir_, "nnue-export saved/* a.bin && nnue-export out.model b.bin && cmp a.bin b.bin");
}

TEST_F(TrainingTest, EveryRuleLearns) {
  const double untrained = Train("--steps=1 --learning-rate=0").Value("valid-loss");
  // An NNUE's gradients are small, so rules that do not normalise them need a large rate.
  for (const std::string rule :
       {"sgd --learning-rate=10", "momentum --learning-rate=1", "adam", "adamw", "adamax",
        "adagrad", "decayed-adagrad", "rmsprop", "adadelta", "ranger", "ranger-lite"}) {
    const Outcome outcome = Train("--steps=600 --schedule=constant --optimizer=" + rule);
    EXPECT_LT(outcome.Value("valid-loss"), 0.9 * untrained) << rule;
  }
  EXPECT_LT(Train("--steps=20 --optimizer=owlqn --l1=1e-6").Value("valid-loss"), 0.9 * untrained);
}

TEST_F(TrainingTest, HelpShowsTheModelsDefaults) {
  const Outcome help = ShellOk(dir_, "nnet-train --help 0.model");
  EXPECT_TRUE(help.Logged("--batch-size=16384"));
  EXPECT_TRUE(help.Logged("--bias-correction=false"));
}

TEST_F(TrainingTest, SlipsDestroyNothing) {
  ShellOk(dir_, "cp games.binpack more.binpack && cp 0.model kept.model");
  EXPECT_EQ(Shell(dir_, Command("--steps=1", "more.binpack")).status, 255);
  EXPECT_TRUE(Shell(dir_, Command("--steps=1", "./0.model")).Logged("is also an input"));
  EXPECT_EQ(Train("--optimizer=sgd --beta1=0.5").status, 1);
  ShellOk(dir_, "cmp games.binpack more.binpack && cmp 0.model kept.model");
  EXPECT_EQ(dir_.List().size(), 4);
}

TEST_F(TrainingTest, ADivergingRunWritesNoModel) {
  const Outcome outcome = Train("--steps=50 --optimizer=sgd --learning-rate=1e30 --l2=1e20");
  EXPECT_EQ(outcome.status, 255);
  EXPECT_TRUE(outcome.Logged("step 1: a gradient or an updated weight is not finite"))
      << outcome.err;
  EXPECT_EQ(dir_.List().size(), 2);
}

TEST_F(TrainingTest, KilledAtRandomItEndsWithTheUndisturbedModel) {
  const std::string options = "--steps=1500 --optimizer=ranger --average-window=0.2 ";
  const Outcome calm = ShellOk(dir_, Command(options, "calm.model"));
  const Kills kills = KillAndResume(
      dir_, Command(options + "--checkpoint-dir=saved --checkpoint-interval=23"), "saved", 12, 1);
  EXPECT_GE(kills.total, 3);
  EXPECT_GE(kills.inside_checkpoint, 1);
  EXPECT_TRUE(kills.last.Logged("Resuming at step"));
  EXPECT_TRUE(ReadFile(dir_ / "out.model") == ReadFile(dir_ / "calm.model"));
  EXPECT_EQ(kills.last.Value("train-loss"), calm.Value("train-loss"));
  EXPECT_EQ(ShellOk(dir_, "ls saved | wc -l").out, "2\n");
}

TEST_F(TrainingTest, ASignalLeavesACheckpointBesideTheOutput) {
  const std::string options = "--steps=1e9 --log-dir=log ";
  const std::string lines = dir_ / "log/scalars.jsonl";
  for (const int signal : {SIGTERM, SIGINT, SIGUSR1}) {
    const std::string before = NewestCheckpoint(dir_ / "out.model.checkpoints");
    fs::remove(lines);
    Job job(dir_, Command(options + "--log-interval=5"));
    // ReadFile refuses a file that grows.
    ASSERT_TRUE(job.WaitUntil(
        [&] { return Shell(dir_, "grep -q training log/scalars.jsonl").status == 0; }));
    if (signal == SIGTERM) {
      EXPECT_TRUE(Train(options).Logged("another job is using"));
    }
    job.Signal(signal);
    EXPECT_EQ(job.Finish().status, 128 + signal);
    EXPECT_GT(NewestCheckpoint(dir_ / "out.model.checkpoints"), before);
    EXPECT_FALSE(fs::exists(dir_ / "out.model"));
  }
}

TEST_F(TrainingTest, DataIsKnownByItsContent) {
  ShellOk(dir_, Command("--steps=30 --stop-at-step=10"));
  EXPECT_TRUE(Train("--steps=30 --max-score=500").Logged("max-score was"));
  ShellOk(dir_, "mv games.binpack moved.binpack && touch moved.binpack");
  WriteBinpack(dir_ / "games.binpack", RandomGames(200, 2));
  EXPECT_TRUE(Train("--steps=30").Logged("data was"));
  ShellOk(dir_, "cp moved.binpack games.binpack");
  EXPECT_TRUE(Train("--steps=30").Logged("Resuming at step 10"));
  const Outcome again = Train("--steps=30");
  EXPECT_EQ(again.status, 0);
  EXPECT_TRUE(again.Logged("already complete"));
  ShellOk(
      dir_,
      "model-average out.model.checkpoints/*30.safetensors last.model && cmp last.model out.model");
}

TEST_F(TrainingTest, TensorBoardReadsAResumedRunAsOneCurve) {
  SKIP_UNLESS(HavePython("tensorboard"), "tensorboard");
  const std::string options = "--steps=60 --log-dir=log --validation-interval=20 ";
  ShellOk(dir_, Command(options + "--stop-at-step=20") + " && log-scalars log strength/elo=12.5");
  // Losing the newer checkpoint makes the last call repeat steps that are already logged.
  ShellOk(dir_, Command(options + "--stop-at-step=50") + " && rm out.model.checkpoints/*50.*");
  ShellOk(dir_, "log-scalars log strength/elo=20");
  ShellOk(dir_, Command(options) + " && log-scalars --step=60 log strength/elo=-3");
  ExpectPython(R"(
import json
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

lines = [json.loads(line) for line in open("log/scalars.jsonl")]
for run, tag, steps in [
    ("training", "loss/overall loss", [10, 20, 30, 40, 50, 60]),
    ("training", "parameters/learning rate", [10, 20, 30, 40, 50, 60]),
    ("training", "speed/examples per second", [10, 20, 30, 40, 50, 60]),
    ("validation", "loss/overall loss", [0, 20, 40, 60]),
    ("validation", "strength/elo", [20, 50, 60]),
]:
    events = EventAccumulator("log/" + run).Reload()
    points = events.Tensors(tag)
    twins = [line for line in lines if line["run"] == run and tag in line["scalars"]]
    assert [point.step for point in points] == [line["step"] for line in twins] == steps, tag
    for point, line in zip(points, twins):
        assert abs(make_ndarray(point.tensor_proto) / line["scalars"][tag] - 1) < 1e-6, tag
    histograms = events.PluginTagToContent("histograms")
    assert len(histograms) == 6
    for name in histograms:
        assert [point.step for point in events.Tensors(name)] == [0, 20, 40, 60], name
)");
}

TEST_F(TrainingTest, TheSafetensorsPackageOpensModelsAndCheckpoints) {
  SKIP_UNLESS(HavePython("safetensors.numpy"), "safetensors");
  ShellOk(dir_, Command("--steps=5 --checkpoint-dir=saved"));
  const Model model = ReadModel(dir_ / "out.model");
  const Tensor& tensor = model.tensors.front();
  ExpectPython(fmt::format(R"(
from numpy import float32
from safetensors.numpy import load_file

model = load_file("out.model")
checkpoint = load_file("saved/checkpoint-000000005.safetensors")
assert model["{}"].flat[-1] == float32({})
assert all((checkpoint[name] == values).all() for name, values in model.items())
)",
                           tensor.name, tensor.floats().back()));
}

TEST(LogScalarsTest, RefusesWhatItCannotPlace) {
  const TempDir dir;
  EXPECT_TRUE(Shell(dir, "log-scalars log elo=1").Logged("give --step"));
  for (const std::string word : {"elo", "=1", "elo=", "elo=nan", "elo=1,5"}) {
    EXPECT_EQ(Shell(dir, "log-scalars --step=1 log " + word).status, 1) << word;
  }
  EXPECT_TRUE(dir.List().empty());
}

}  // namespace
}  // namespace hone::testing
