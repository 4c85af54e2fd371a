#include <cmath>
#include <filesystem>
#include <numbers>

#include "base/build_config.h"
#include "base/format.h"
#include "base/random.h"
#include "support/kaldi.h"
#include "support/speech_files.h"

namespace hone::testing {
namespace {

// The tests run in the root of the repository.
std::string Script(const char* path) { return std::filesystem::absolute(path).string() + " "; }
std::string Recipe() { return Script("egs/digits/run.sh") + "--train-option=--num-threads=1 "; }

// A recipe folder whose path.sh puts a mock of a Kaldi without CUDA first.
class StandInTest : public ::testing::Test {
 protected:
  void SetUp() override {
    ShellOk(dir_, R"(mkdir -p kaldi steps/nnet3
      printf 'export PATH=$PWD/kaldi:$PATH' >path.sh
      for name in cuda-compiled nnet3-discriminative-{train,compute-objf,{copy,shuffle,merge}-egs}
      do
        printf '#!/bin/sh\necho "Kaldi ran %s" >&2; exit 7' $name >kaldi/$name
      done
      chmod +x kaldi/*)");
  }

  static std::string StandIn(const std::string& options) {
    return Script("scripts/stand-in.sh") + options + " >>path.sh";
  }

  // As a queue does, this reads path.sh again for the job.
  Outcome RunJob(const std::string& job) {
    WriteFile(dir_ / "job.sh", ". ./path.sh\n" + job);
    return RunStep("train_discriminative.sh", "bash job.sh");
  }
  Outcome RunStep(const std::string& name, const std::string& body) {
    WriteFile(dir_ / ("steps/nnet3/" + name), ". ./path.sh\n" + body);
    return Shell(dir_, "bash steps/nnet3/" + name);
  }

  TempDir dir_;
};

TEST_F(StandInTest, RunsTheJobsOfKaldisScript) {
  SKIP_WITHOUT_DATA();
  ShellOk(dir_,
          fmt::format("cp {} 0.mdl && gunzip -c {} >degs.1.ark", SpeechPath("models/tiny.mdl"),
                      SpeechPath("degs/tdnn-valid-unmerged.degs.gz")));
  const std::string criterion =
      " --silence-phones=1:2:3:4:5:6:7:8:9:10 --criterion=smbr --drop-frames=false "
      "--one-silence-class=true --boost=0.0 --acoustic-scale=0.1 0.mdl ";
  const std::string train =
      "nnet3-discriminative-train --read-cache=cache.0 --write-cache=cache.1 "
      "--apply-deriv-weights=true --optimization.min-deriv-time=-9 "
      "--optimization.max-deriv-time-relative=9 --use-gpu=no --max-param-change=2.0" +
      criterion +
      "'ark,bg:nnet3-discriminative-copy-egs --frame-shift=0 ark:degs.1.ark ark:- | "
      "nnet3-discriminative-shuffle-egs --buffer-size=1000 --srand=0 ark:- ark:- | "
      "nnet3-discriminative-merge-egs --minibatch-size=64 ark:- ark:- |' 1.1.raw";
  EXPECT_TRUE(RunJob(train).Logged("Kaldi ran nnet3-discriminative-train"));

  ShellOk(dir_, StandIn("--dir=\"Hone's names\" --train-option=--print-interval=1"));
  const Outcome outcome = RunJob(train);
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(outcome.Logged("This is Hone's nnet-train-discriminative"));
  EXPECT_TRUE(outcome.Logged("for minibatches 0-0"));
  EXPECT_TRUE(outcome.Logged("over 6320 frames"));
  EXPECT_GT(Distance(LoadNnet3(dir_ / "1.1.raw").network, LoadNnet3(dir_ / "0.mdl").network), 0);
  EXPECT_EQ(
      RunJob("nnet3-discriminative-compute-objf" + criterion + "ark:degs.1.ark").Value("frames"),
      6320);

  ShellOk(dir_, StandIn("--dir=\"Hone's names\" --egs-tools=false"));
  EXPECT_TRUE(RunJob(train).Logged("Kaldi ran nnet3-discriminative-merge-egs"));
}

TEST_F(StandInTest, AnswersCudaCompiledForThatScriptAlone) {
  ShellOk(dir_, StandIn("--dir=hone"));
  EXPECT_EQ(RunStep("train_discriminative.sh", "cuda-compiled").status, kBuiltWithCuda ? 0 : 1);
  EXPECT_EQ(RunStep("train_tdnn.sh", "cuda-compiled").status, 7);
  EXPECT_EQ(RunJob("cuda-compiled").status, 7);
}

TEST_F(StandInTest, ReplacesNothingOfKaldis) {
  ShellOk(dir_, "ln -s kaldi bin && cat path.sh kaldi/* >before");
  for (const char* slip : {"--dir=.", "--dir=kaldi"}) {
    EXPECT_TRUE(Shell(dir_, StandIn(slip)).Logged("give another --dir")) << slip;
  }
  EXPECT_TRUE(Shell(dir_, StandIn("--dir=hone --train-option=--speed=9")).Logged("refuses"));
  ShellOk(dir_, "cat path.sh kaldi/* | cmp before && test ! -e hone");
}

// A WAV file of 0.3 s at 8 kHz, in which a tone of the digit's own rises between two pauses.
std::string Recording(int digit, Random& random) {
  constexpr int kSamples = 2400;
  std::string wav(
      "RIFF\xE4\x12\0\0WAVEfmt "
      "\x10\0\0\0\1\0\1\0\x40\x1F\0\0\x80\x3E\0\0\2\0\x10\0data\xC0\x12\0\0",
      44);
  for (int at = 0; at < kSamples; ++at) {
    const double hertz = 300 + 330 * digit + at / 30.0;
    const double loudness = at > 300 && at < kSamples - 300 ? 8000 : 0;
    const int sample = loudness * std::sin(2 * std::numbers::pi * hertz * at / 8000) +
                       static_cast<double>(random.Below(400));
    wav += {static_cast<char>(sample), static_cast<char>(sample >> 8)};
  }
  return wav;
}

TEST(DigitsRecipe, RunsEveryStageOnACorpusOfTones) {
  SKIP_WITHOUT_KALDI();
  const TempDir dir;
  ShellOk(dir, "mkdir -p corpus/recordings");
  Random random(1, "noise");
  for (const char* speaker : {"ann", "bob", "cy"}) {
    for (int take = 0; take < 60; ++take) {
      WriteFile(dir / fmt::format("corpus/recordings/{}_{}_{}.wav", take % 10, speaker, take),
                Recording(take % 10, random));
    }
  }
  // Kaldi's own nnet-init and nnet-compute come first in this PATH.
  const std::string run = fmt::format(
      "PATH={}:$PATH {} --corpus=corpus --dir='my exp' --sequence-epochs=1 "
      "--train-option=--batch-size=16 --train-option=--epochs=3 ",
      KaldiFolder(), Recipe());
  const Outcome outcome = ShellOk(dir, run);
  EXPECT_LT(outcome.Value("cross-entropy-wer-10"), 10);
  EXPECT_LT(outcome.Value("sequence-wer-10"), 10);
  EXPECT_GT(Distance(LoadNnet3(dir / "my exp/sequence.mdl").network,
                     LoadNnet3(dir / "my exp/cross-entropy.mdl").network),
            0);
  EXPECT_EQ(ShellOk(dir, "cut -d ' ' -f 2 my*/data/train/utt2spk | uniq").out, "ann\nbob\n");
  EXPECT_EQ(ShellOk(dir, run + "--stage=1").out, outcome.out);
  EXPECT_TRUE(Shell(dir, run + "--stage=5 --jobs=1").Logged("rerun from --stage=4"));
}

TEST(DigitsRecipe, RefusesOtherFoldersAndOtherDownloads) {
  SKIP_WITHOUT_KALDI();
  SKIP_WITHOUT_PROGRAM("curl");
  const TempDir dir;
  ShellOk(dir,
          "mkdir -p own/recordings && touch own/recordings/1_a_1.wav && "
          "tar -czf 26eb9aaf76e81b692f806f9140c2d2777410d7a1.tar.gz own");
  EXPECT_TRUE(Shell(dir, Recipe() + "--corpus=own --dir=own").Logged("give another --dir"));
  EXPECT_TRUE(Shell(dir, Recipe() + "--corpus=own --dir=exp").Logged("three or more speakers"));
  EXPECT_TRUE(Shell(dir, Recipe() + "--download=true --mirror=file://$PWD --dir=exp")
                  .Logged("not the published corpus"));
  ShellOk(dir, "! ls exp | grep corpus");
}

// Kaldi's own TDNN of this shape has 13.8% and 10.8%.
TEST(DigitsRecipe, TrainsATdnnAsGoodAsKaldis) {
  SKIP_WITHOUT_DATA();
  SKIP_WITHOUT_KALDI();
  const TempDir dir;
  const Outcome outcome =
      ShellOk(dir, Recipe() + "--dir=exp --sequence-epochs=0 --data=" + SpeechPath(""));
  EXPECT_LE(outcome.Value("cross-entropy-wer-10"), 13.8 + 2);
  EXPECT_LE(outcome.Value("cross-entropy-wer-20"), 10.8 + 2);
}

}  // namespace
}  // namespace hone::testing
