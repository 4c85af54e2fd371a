#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "nnet/model.h"
#include "support/random_games.h"
#include "support/stockfish.h"

namespace hone::testing {
namespace {

const std::string kRecipe = std::filesystem::absolute("egs/nnue");

TEST(NnueFromRealGames, LearnsAndStockfishPrintsWhatIsPredicted) {
  SKIP_WITHOUT_DATA();
  SKIP_WITHOUT_PROGRAM("stockfish");
  const TempDir dir;
  const std::string data = ShellQuote(DataPath("chess/small.binpack")) + " " +
                           ShellQuote(DataPath("chess/selfplay-d2.binpack"));
  ShellOk(dir, "nnet-init --config=" + ShellQuote(kRecipe) + "/conf/stockfish-15.1.conf 0.model");
  const Outcome training =
      ShellOk(dir, "nnet-train --steps=70 --batch-size=8192 0.model " + data + " 1.model");
  for (const char* text : {"selfplay-d2.binpack: share", "fitted", "dropped", "waiting for data"}) {
    EXPECT_TRUE(training.Logged(text)) << text;
  }
  const auto held_out_loss = [&](const std::string& model) {
    return ShellOk(dir, "nnet-evaluate --held-out " + model + " " + data).Value("loss");
  };
  const double trained = held_out_loss("1.model");
  EXPECT_NEAR(trained / training.Value("valid-loss"), 1, 1e-4);
  EXPECT_LT(trained, 0.8 * held_out_loss("0.model"));

  ShellOk(dir, "nnue-export 1.model net.nnue");
  EXPECT_TRUE(StockfishAgrees(dir, "net.nnue", RandomFens(200, 1)));
}

class NnueToolsTest : public ::testing::Test {
 protected:
  NnueToolsTest() {
    WriteBinpack(dir_ / "a.binpack", RandomGames(150, 1), 4000);
    ShellOk(dir_, "nnet-init --width=16 0.model");
  }

  double Loss(const std::string& options) {
    return ShellOk(dir_, "nnet-evaluate " + options + " 0.model a.binpack").Value("loss");
  }

  TempDir dir_;
};

TEST_F(NnueToolsTest, EvaluationScoresEveryKeptEntryOnceFromAnySource) {
  const Outcome plain = ShellOk(dir_, "nnet-evaluate --filter=none 0.model a.binpack");
  EXPECT_EQ(plain.Value("examples"), ShellOk(dir_, "binpack-info a.binpack").Value("entries"));
  const Outcome twice = ShellOk(dir_,
                                "gzip -k a.binpack; cat 0.model | nnet-evaluate --filter=none "
                                "--batch-size=77 - a.binpack.gz 'cat a.binpack |'");
  EXPECT_EQ(twice.Value("examples"), 2 * plain.Value("examples"));
  EXPECT_NEAR(twice.Value("loss") / plain.Value("loss"), 1, 1e-5);
}

TEST_F(NnueToolsTest, WdlIsOneMinusLambda) {
  EXPECT_EQ(Loss("--wdl=0.25"), Loss("--lambda=0.75"));
  EXPECT_NE(Loss("--wdl=0.25"), Loss(""));
  EXPECT_EQ(Shell(dir_, "nnet-evaluate --wdl=0.25 --lambda=1 0.model a.binpack").status, 1);
}

TEST_F(NnueToolsTest, TheProductionRecipeResumesExactly) {
  const std::string conf = " --config=" + ShellQuote(kRecipe) + "/conf/";
  ShellOk(dir_, "nnet-init" + conf + "stockfish-master.conf --width=8 master.model");
  const std::string train =
      "nnet-train" + conf +
      "production.train --epoch-size=64 --epochs=6 --batch-size=64 --shuffle-size=10000 "
      "--random-fen-skipping=0 ";
  ShellOk(dir_, train + "master.model a.binpack whole.model");
  ShellOk(dir_, train + "--stop-at-step=3 master.model a.binpack parts.model");
  ShellOk(dir_, train + "master.model a.binpack parts.model");
  ShellOk(dir_, "cmp whole.model parts.model");
}

TEST_F(NnueToolsTest, LambdaMovesFromItsStartToItsEnd) {
  // With weights that stay put, the last training loss shows the last step's lambda.
  const auto train = [&](const std::string& options) {
    return ShellOk(dir_,
                   "nnet-train --steps=3 --batch-size=64 --log-interval=1 "
                   "--learning-rate=1e-30 " +
                       options + " 0.model a.binpack 1.model");
  };
  const std::string moving = "--start-lambda=0 --end-lambda=0.8";
  const Outcome at_end = train("--lambda=0.8");
  EXPECT_EQ(train(moving).Value("train-loss"), at_end.Value("train-loss"));
  EXPECT_EQ(train(moving).Value("valid-loss"), at_end.Value("valid-loss"));
  const std::string halfway = " --stop-at-step=2 --resume=false";
  EXPECT_EQ(train(moving + halfway).Value("train-loss"),
            train("--lambda=0.4" + halfway).Value("train-loss"));
}

TEST_F(NnueToolsTest, AFrozenLayerStaysPutAndItsSumStillFits) {
  ShellOk(dir_,
          "nnet-init --style=stockfish --width=8 s.model && nnet-train --steps=30 --batch-size=64 "
          "--learning-rate=0.5 --freeze=dense1.weight s.model a.binpack t.model");
  const Model before = ReadModel(dir_ / "s.model");
  const Model after = ReadModel(dir_ / "t.model");
  const std::span<const float> own = after["dense1.weight"];
  const std::span<const float> shared = after["dense1.shared_weight"];
  EXPECT_TRUE(std::ranges::equal(own, before["dense1.weight"]));
  float largest = 0;
  for (size_t i = 0; i < own.size(); ++i) {
    largest = std::max(largest, std::abs(own[i] + shared[i % shared.size()]));
  }
  EXPECT_NEAR(largest, 127.0 / 64, 1e-6);
}

TEST_F(NnueToolsTest, BadInputIsNamedAndLeavesNoModel) {
  ShellOk(dir_,
          ": >empty.binpack; head -c 5000 a.binpack >cut.binpack; head -c 999 0.model >cut.model;"
          "cp a.binpack bad.binpack; head -c 8 /dev/zero | dd of=bad.binpack bs=1 seek=8 "
          "conv=notrunc");
  const std::vector<std::string> before = dir_.List();
  const std::pair<const char*, const char*> cases[] = {
      {"nnet-train 0.model a.binpack absent.binpack 1.model", "absent.binpack"},
      {"nnet-train 0.model a.binpack empty.binpack 1.model", "empty.binpack"},
      {"nnet-train 0.model a.binpack cut.binpack 1.model", "cut.binpack, offset"},
      {"nnet-train 0.model bad.binpack 1.model", "bad.binpack, offset"},
      {"nnet-train cut.model a.binpack 1.model", "cut.model, offset"},
      {"nnet-train a.binpack 0.model 1.model", "a.binpack, offset 0"},
      {"nnet-train --early-fen-skipping=999 0.model a.binpack 1.model", "early-fen-skipping"},
      {"nnet-train 0.model a.binpack absent/1.model", "absent/1.model"},
      {"ulimit -f 20; nnet-train --steps=1 0.model a.binpack 1.model", "1.model at offset"},
      {"nnet-evaluate 0.model cut.binpack", "cut.binpack, offset"},
      {"nnet-evaluate --early-fen-skipping=999 0.model a.binpack", "early-fen-skipping"},
      {"nnet-init a.binpack", "not a model"}};
  for (const auto& [command, named] : cases) {
    const Outcome outcome = Shell(dir_, command);
    EXPECT_EQ(outcome.status, 255) << command;
    EXPECT_NE(outcome.err.find(named, outcome.err.find("ERROR")), std::string::npos) << outcome.err;
    EXPECT_EQ(dir_.List(), before) << command;
  }
}

TEST_F(NnueToolsTest, TheRecipeTakesSeveralSetsAndCanBeRunAgain) {
  WriteBinpack(dir_ / "b b.binpack", RandomGames(100, 2), 4000);
  WriteBinpack(dir_ / "v.binpack", RandomGames(20, 3));
  WriteFile(dir_ / "net.conf", "--width=16\n");
  for (const char* options :
       {"--dir=one --validation-data=v.binpack", "--dir=two --score-scale=400:300",
        "--dir=three --validation-data=v.binpack --score-scale=400:300"}) {
    const std::string command = ShellQuote(kRecipe) + "/run.sh --net=net.conf --steps=100 " +
                                "--train-data=a.binpack --train-data='b b.binpack' --weights=1:2 " +
                                "--train-option=--batch-size=256 " + options;
    const std::string report = ShellOk(dir_, command).out;
    const auto loss_of = [&](const std::string& model) {
      return std::stod(report.substr(report.find(": ", report.find("Loss of " + model)) + 2));
    };
    EXPECT_LT(loss_of("final"), loss_of("0")) << report;
    EXPECT_EQ(ShellOk(dir_, command).out, report);
  }
  ShellOk(dir_, "test -s one/train.binpack -a -s one/quantised.bin -a -s two/quantised.bin");

  // Another format, with its positions apart from their games.
  ShellOk(dir_,
          "binpack-convert a.binpack a.bin && basenc --base16 -w 80 a.bin | sort | "
          "basenc --base16 -d >apart.bin");
  const std::string apart = ShellQuote(kRecipe) + "/run.sh --net=net.conf --steps=10 " +
                            "--train-data=apart.bin --train-option=--batch-size=256 ";
  EXPECT_TRUE(ShellOk(dir_, apart + "--dir=four").Logged("held no games out"));
  EXPECT_NE(ShellOk(dir_, apart + "--dir=five --validation-data=v.binpack").out.find("Loss of"),
            std::string::npos);
}

TEST_F(NnueToolsTest, TheRecipeAveragesNoModelOfOtherSnapshots) {
  WriteFile(dir_ / "net.conf", "--width=16\n");
  const std::string run = ShellQuote(kRecipe) + "/run.sh --net=net.conf --steps=100 " +
                          "--train-option=--batch-size=256 --train-data=a.binpack ";
  ShellOk(dir_, run + "--dir=two --snapshots=2");
  ShellOk(dir_, run + "--dir=four --snapshots=4");
  EXPECT_TRUE(Shell(dir_, run + "--dir=four --snapshots=3").Logged("already at step 100"));
  ShellOk(dir_, run + "--dir=four --snapshots=2 && cmp {two,four}/final.safetensors");
}

TEST_F(NnueToolsTest, TheRecipeTakesNoGamesOfOtherSettings) {
  SKIP_WITHOUT_PROGRAM("stockfish");
  WriteFile(dir_ / "net.conf", "--width=16\n");
  const std::string run = ShellQuote(kRecipe) + "/run.sh --net=net.conf --steps=10 --dir=exp " +
                          "--train-option=--batch-size=64 --positions=2000 --depth=1 " +
                          "--validation-data=a.binpack ";
  ShellOk(dir_, run);
  EXPECT_FALSE(ShellOk(dir_, run).Logged("Stage 0"));
  for (const char* other : {"--positions=3000", "--depth=2"}) {
    EXPECT_TRUE(Shell(dir_, run + other).Logged("has 2000 positions at depth 1")) << other;
  }
}

TEST_F(NnueToolsTest, TheRecipeHidesNoOptionFromItsLaterStages) {
  WriteFile(dir_ / "net.conf", "--width=16\n");
  const std::string run = ShellQuote(kRecipe) + "/run.sh --net=net.conf --steps=10 --dir=exp " +
                          "--train-data=a.binpack --train-option=--batch-size=64 ";
  for (const auto& [option, advice] :
       {std::pair{"--steps=20", "--steps as an option of the recipe"},
        {"--score-scale=300", "--score-scale as an option of the recipe"},
        {"--validation_data=v.binpack", "--validation-data as an option of the recipe"},
        {"--validation-fraction=0.005", "--validation-fraction as a --data-option"}}) {
    EXPECT_TRUE(Shell(dir_, run + "--train-option=" + option).Logged(advice)) << option;
  }
  ShellOk(dir_, run + "--data-option=--validation-fraction=0.1");
}

TEST_F(NnueToolsTest, TheRecipeReplacesNoFileOfTheUser) {
  WriteBinpack(dir_ / "v.binpack", RandomGames(20, 3));
  WriteFile(dir_ / "net.conf", "--width=16\n");
  const std::string run = ShellQuote(kRecipe) + "/run.sh --net=net.conf --steps=10 " +
                          "--train-option=--batch-size=256 --validation-data=v.binpack ";
  const auto expect_kept = [&](const std::string& options, const std::string& file) {
    const std::string before = ReadFile(dir_ / file);
    EXPECT_TRUE(Shell(dir_, run + options).Logged("give another --dir")) << file;
    EXPECT_TRUE(ReadFile(dir_ / file) == before) << file;
  };
  ShellOk(dir_,
          "mkdir data nets && cp a.binpack data/train.binpack && "
          "nnet-init --width=32 nets/final.safetensors");
  expect_kept("--train-data=a.binpack --dir=data", "data/train.binpack");
  expect_kept("--train-data=a.binpack --dir=nets", "nets/final.safetensors");
  ShellOk(dir_, run + "--train-data=a.binpack --dir=exp");
  expect_kept("--train-data=a.binpack --train-data=exp/train.binpack --dir=exp",
              "exp/train.binpack");
}

}  // namespace
}  // namespace hone::testing
