#include <fmt/format.h>

#include <filesystem>

#include "support/policy_games.h"
#include "support/ranks.h"

namespace hone::testing {
namespace {

const std::string kTrain = "nnet-train --use-gpu=no --num-threads=1 --optimizer=momentum ";

class ClusterPolicyTest : public ::testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_MPI();
    Ok("nnet-init --kind=policy --blocks=1 --channels=8 --value-width=8 start");
    WriteChunk(dir_ / "valid.chunk", PolicyGames(100, 1, true));
  }

  Outcome Ok(const std::string& command) { return ShellOk(dir_, command); }
  double Difference(const std::string& one, const std::string& other,
                    const std::vector<std::string>& left_out = {}) {
    return LargestDifference(dir_ / one, dir_ / other, left_out);
  }

  // `files` are the starting model and the data.
  void ExpectTheModelOfTheDoubledBatch(const std::string& options, int batch_size,
                                       const std::string& files) {
    const auto train = [&](int size, const char* output) {
      return fmt::format("{}{} --batch-size={} {} {}", kTrain, options, size, files, output);
    };
    const Outcome one = Ok(train(2 * batch_size, "one"));
    const Outcome two = Ok(Mpirun(2) + train(batch_size, "two"));
    EXPECT_GT(Difference("one", files.substr(0, files.find(' ')), {"moving_"}), 1e-2);
    EXPECT_LT(Difference("one", "two"), 1e-5);
    for (const char* key : {"train-loss", "valid-loss"}) {
      EXPECT_NEAR(two.Value(key) / one.Value(key), 1, 1e-5) << key;
    }
  }

  // Each rank's share is a whole pass, so batch norm finds in it what it finds in both.
  void ExpectItOfWholePasses(const std::string& options) {
    WriteChunk(dir_ / "train.chunk", PolicyGames(0, 2, true));
    const auto pass =
        static_cast<int>(Ok("nnet-evaluate --use-gpu=no start train.chunk").Value("examples"));
    ExpectTheModelOfTheDoubledBatch("--steps=4 --l2=0.01 --validation-data=valid.chunk " + options,
                                    pass, "start train.chunk");
  }

  TempDir dir_;
};

TEST_F(ClusterPolicyTest, TwoRanksTrainAsOneProcess) { ExpectItOfWholePasses(""); }

TEST_F(ClusterPolicyTest, TwoRanksDistilAsOneProcess) {
  Ok("nnet-init --kind=policy --blocks=1 --channels=4 --seed=1 teacher");
  ExpectItOfWholePasses("--teacher=teacher");
}

TEST_F(ClusterPolicyTest, AScaledWindowGivesTheSameSamplesAndResumes) {
  std::filesystem::create_directory(dir_ / "games");
  WriteChunk(dir_ / "games/1.chunk", PolicyGames(0, 8, true));
  const std::string common = kTrain +
                             "--freeze='initial/conv*' --validation-data=valid.chunk "
                             "--schedule=constant --window-total-games=12 --window-size=5 ";
  const auto scaled = [&](const std::string& output) {
    return common +
           "--scale-with-ranks --batch-size=16 --learning-rate=0.005 --steps=24 "
           "--window-interval=4 --checkpoint-interval=6 start games " +
           output;
  };
  const Outcome starved = Shell(dir_, Mpirun(2) + scaled("resumed"));
  EXPECT_NE(starved.status, 0);
  EXPECT_TRUE(starved.Logged("expected 10 games for the window")) << starved.err;
  Ok("cp -r resumed.checkpoints alone.checkpoints");
  WriteChunk(dir_ / "games/2.chunk", PolicyGames(8, 4, true));

  const Outcome two = Ok(Mpirun(2) + scaled("two"));
  const Outcome resumed = Ok(Mpirun(2) + scaled("resumed"));
  EXPECT_TRUE(resumed.Logged("Resuming at step"));
  EXPECT_TRUE(ReadFile(dir_ / "resumed") == ReadFile(dir_ / "two"));
  EXPECT_EQ(resumed.Value("valid-loss"), two.Value("valid-loss"));

  const Outcome alone = Ok(scaled("alone"));
  EXPECT_FALSE(alone.Logged("games [0, 4)")) << alone.err;
  EXPECT_TRUE(alone.Logged("games [7, 12)")) << alone.err;

  // The frozen first convolution makes its norm's statistics a record of every sample.
  const Outcome one = Ok(common +
                         "--batch-size=32 --learning-rate=0.01 --steps=12 --window-interval=2 "
                         "start games one");
  EXPECT_LT(
      Difference("one", "two", {"residual", "tower", "policy", "value", "Output", "gamma", "beta"}),
      1e-6);
  EXPECT_NEAR(two.Value("valid-loss") / one.Value("valid-loss"), 1, 0.01);
}

TEST_F(ClusterPolicyTest, TwoRanksTrainCommentaryAsOneProcess) {
  SKIP_UNLESS(std::filesystem::exists("/usr/share/dict/american-english"), "wamerican");
  WriteFile(dir_ / "games.pgn",
            "1. e4 {White takes the centre.} e5 {Black does the same.} 2. Nf3 {A good move} "
            "Nc6 {This defends the pawn, and brings a piece out.} 3. Bb5 {An old opening} *\n");
  Ok("commentary-prepare --validation-fraction=0 --vocabulary-type=bpe games.pgn data && "
     "cp -r data same && nnet-init --kind=commentary --tower=start --layers=1 --width=16 --heads=2 "
     "--feed-forward=32 --max-length=20 --vocabulary=data decoder");
  ExpectTheModelOfTheDoubledBatch(
      "--steps=6 --learning-rate=0.1 --schedule=constant --dropout=0.2 --validation-data=same", 3,
      "decoder data");
}

}  // namespace
}  // namespace hone::testing
