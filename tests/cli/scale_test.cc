// Inputs that are very large, very many, or changed during the run.

#include <algorithm>

#include "base/build_config.h"
#include "base/format.h"
#include "cli/every_input.h"
#include "io/input.h"
#include "io/output.h"
#include "io/safetensors.h"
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

TEST_F(ScaleTest, AGpuWithTooLittleMemoryLosesNothing) {
  if (!kBuiltWithCuda) GTEST_SKIP() << "this build has no CUDA code to emulate";
  const std::filesystem::path tool =
      std::filesystem::canonical("/proc/self/exe").replace_filename("nnet-train-on-emulator");
  for (const char* job :
       {"--filter=none --validation-fraction=0 nnue.model games.binpack",
        "--validation-fraction=0 policy.model games.pgn", "commentary.model comments"}) {
    const Outcome outcome =
        Shell(dir_, fmt::format("cp graph.model out; HONE_EMULATOR_BYTES=40000000 {} --use-gpu=yes "
                                "--steps=1 --batch-size=16384 {} out",
                                ShellQuote(tool.string()), job));
    EXPECT_EQ(outcome.status, 255);
    EXPECT_TRUE(outcome.Logged("out of GPU memory") && outcome.Logged("Lower --batch-size"))
        << outcome.err;
    ShellOk(dir_, "cmp graph.model out");
  }
}

// Moves a checkpoint of step 2 on to just before step 2^32, and its data to beyond example 2^33.
void Advance(const std::string& folder, const std::string& cursor) {
  const std::string path = folder + "/checkpoint-000000002.safetensors";
  Input input(path);
  SafetensorsReader reader(input);
  std::vector<Tensor> tensors;
  while (!reader.AtEnd()) tensors.push_back(reader.Next());
  Tensor& record = *std::ranges::find(tensors, "training/record", &Tensor::name);
  const auto set = [&](const std::string& key, const std::string& value) {
    const std::string start = fmt::format(R"("{}":")", key);
    const size_t at = record.bytes.rfind(start) + start.size();
    record.bytes.replace(at, record.bytes.find('"', at) - at, value);
  };
  set("step", "4294967294");
  set("cursor", cursor);
  record.shape = {std::ssize(record.bytes)};
  std::vector<TensorView> views(tensors.size());
  std::ranges::transform(tensors, views.begin(), &Tensor::view);
  Output output(folder + "/checkpoint-4294967294.safetensors", IfExists::kFail);
  WriteSafetensors(output, reader.metadata(), views);
  output.Commit();
}

TEST_F(ScaleTest, TrainsAndResumesBeyondTwoToThe32Steps) {
  for (const auto& [tool, job, cursor] :
       {std::tuple(kTrain, "--filter=none --shuffle-size=1e4 nnue.model games.binpack",
                   "9000000000:1"),
        {kTrain, "policy.model games.pgn", "4294967294 9000000000 4294967293;"},
        {kTrain, "speech.mdl frames.egs", "9000000000 0 0"},
        {"nnet-train --use-gpu=no", "commentary.model comments", "9000000000"},
        {"kge-train-kvsall --use-gpu=no", "--dimension=4 graph.tsv", "9000000000:1"}}) {
    const std::string command = tool + " --steps=1e10 --batch-size=2 --log-interval=1";
    const std::string rest = job;
    const auto train = [&](const std::string& name, const std::string& stop) {
      return ShellOk(
          dir_,
          fmt::format("{0} --log-dir={1}.log --checkpoint-dir={1} --stop-at-step={2} {3} {1}.out",
                      command, name, stop, rest));
    };
    ShellOk(dir_, "rm -rf whole* parts*");
    train("whole", "2");
    Advance(dir_ / "whole", cursor);
    ShellOk(dir_, "cp -r whole parts");
    EXPECT_TRUE(train("whole", "4294967299").Logged("Step 4294967297, training")) << job;
    train("parts", "4294967297");
    EXPECT_TRUE(train("parts", "4294967299").Logged("Resuming at step 4294967297")) << job;
    ShellOk(dir_,
            R"(cmp whole.out parts.out && grep -q '"step":4294967299,' parts.log/scalars.jsonl)");
  }
}

TEST_F(ScaleTest, PlansMoreStepsThanFitIn32Bits) {
  const Outcome outcome =
      ShellOk(dir_, kTrainNnue + "--steps=1e10 --stop-at-step=2 nnue.model games.binpack out");
  EXPECT_TRUE(outcome.Logged("10000000000 steps (3.333e+09 epochs)")) << outcome.err;
}

}  // namespace
}  // namespace hone::testing
