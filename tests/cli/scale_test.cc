// Inputs that are very large, very many, or changed during the run.

#include "base/format.h"
#include "cli/every_input.h"
#include "support/kill_and_resume.h"

namespace hone::testing {
namespace {

using ScaleTest = EveryInputTest;

const std::string kTrain = "nnet-train --use-gpu=no --validation-fraction=0 ";
const std::string kTrainNnue = kTrain + "--batch-size=4 --filter=none --shuffle-size=1e4 ";

TEST_F(ScaleTest, TakesMoreInputsThanItMayOpen) {
  ShellOk(dir_, R"(mkdir many && for name in *.binpack *.pgn *.egs *.tsv nnue.model; do
                     tee many/{10..59}.$name <$name; done)");
  for (const std::string& command : std::vector<std::string>{
           "binpack-info many/*.binpack", "games-convert many/*games.pgn out",
           "commentary-prepare --word-list=words.txt --vocabulary-type=bpe many/*comments.pgn out",
           "kge-prepare many/*.tsv out", "model-average many/*.model out",
           kTrain + "--steps=1 --batch-size=4 policy.model many/*games.pgn out",
           "nnet-train --use-gpu=no --epochs=1 speech.mdl many/*.egs out"}) {
    const Outcome outcome = Shell(dir_, "rm -rf out; ulimit -n 40; " + command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
  }
  const std::string train = kTrainNnue + "--num-threads=2 --steps=200 nnue.model many/*.binpack ";
  ShellOk(dir_, train + "ample && ulimit -n 40 && " + train + "scarce && cmp ample scarce");
}

TEST_F(ScaleTest, AScriptPointsBeyondFourGibibytes) {
  ShellOk(dir_, R"(egs-copy ark:frames.egs ark,scp:near.ark,near.scp &&
      truncate -s 5000000000 far.ark && cat near.ark >>far.ark &&
      awk -F : '{ sub("near", "far"); printf "%s:%.0f\n", $1, $2 + 5e9 }' near.scp >far.scp &&
      egs-copy scp:far.scp ark:- | cmp - near.ark)");
}

TEST_F(ScaleTest, AnArchiveThatAScriptPointsIntoIsNotReplaced) {
  ShellOk(dir_, "egs-copy ark:frames.egs ark,scp:all.ark,all.scp && head -n 1 all.scp >one.scp");
  const std::string before = ReadFile(dir_ / "all.ark");
  const Outcome outcome = Shell(dir_, "egs-copy scp,p:one.scp ark:./all.ark");
  EXPECT_TRUE(outcome.Logged("is also an input")) << outcome.err;
  EXPECT_EQ(ReadFile(dir_ / "all.ark"), before);
}

TEST_F(ScaleTest, StandardInputIsReadOnce) {
  const Outcome outcome = Shell(dir_, "games-convert - - out <games.pgn");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(outcome.Logged("only once")) << outcome.err;
}

TEST_F(ScaleTest, TrainingEndsWhenItsDataChanges) {
  const std::string endless = "--steps=1e12 --checkpoint-interval=10 ";
  for (const auto& [command, data, change] :
       {std::tuple(kTrainNnue + endless + "nnue.model", "games.binpack", "truncate -s 50 live"),
        {kTrainNnue + endless + "nnue.model", "games.binpack", "touch -d 2001-01-01 live"},
        {"nnet-train --use-gpu=no " + endless + "speech.mdl", "frames.egs",
         "head -n 3 live >new; mv new live"}}) {
    ShellOk(dir_, fmt::format("rm -rf out.checkpoints; cp {} live", data));
    Job job(dir_, "timeout 60 " + command + " live out");
    ASSERT_TRUE(job.WaitUntil([&] { return !NewestCheckpoint(dir_ / "out.checkpoints").empty(); }));
    ShellOk(dir_, change);
    const Outcome outcome = job.Finish();
    EXPECT_EQ(outcome.status, 255);
    EXPECT_TRUE(outcome.Logged("live has changed during the run")) << change;
  }
}

// The tool has checked the file by the time that it opens the pipe.
TEST_F(ScaleTest, MergingFailsWhenAnInputIsReplaced) {
  const Outcome outcome = Shell(dir_, R"(cp games.binpack live && mkfifo pipe &&
      { { cp -p live new; touch -d 2001-01-01 new; mv new live; cat live; } >pipe & } &&
      binpack-merge live pipe out)");
  EXPECT_TRUE(outcome.Logged("live has changed during the run")) << outcome.err;
  EXPECT_NE(Shell(dir_, "test -e out").status, 0);
}

TEST_F(ScaleTest, PlansMoreStepsThanFitIn32Bits) {
  const Outcome outcome =
      ShellOk(dir_, kTrainNnue + "--steps=1e10 --stop-at-step=2 nnue.model games.binpack out");
  EXPECT_TRUE(outcome.Logged("10000000000 steps (3.333e+09 epochs)")) << outcome.err;
}

}  // namespace
}  // namespace hone::testing
