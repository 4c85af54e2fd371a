#include <algorithm>
#include <filesystem>

#include "base/random.h"
#include "chess/moves.h"
#include "chess/san.h"
#include "nnet/model.h"
#include "support/commands.h"
#include "support/kill_and_resume.h"

namespace hone::testing {
namespace {

namespace fs = std::filesystem;

// Each move is one of the first three that are legal, so there is something to learn.
std::string SomeGames(int count, uint64_t seed, bool evaluated) {
  Random random(seed, "games");
  std::string pgn;
  for (int game = 0; game < count; ++game) {
    const char* result = random.Below(2) == 0 ? "1-0" : "1/2-1/2";
    pgn += fmt::format("[Result \"{}\"]\n\n", result);
    chess::Position position = chess::Position::Start();
    for (int ply = 0; ply < 20; ++ply) {
      const std::vector<chess::Move> moves = chess::LegalMoves(position);
      if (moves.empty()) break;
      const chess::Move move = moves[random.Below(std::min<size_t>(moves.size(), 3))];
      pgn += chess::ToSan(position, move) + (evaluated ? " {[%eval 0.5]} " : " ");
      position.Play(move);
    }
    pgn += fmt::format("{}\n\n", result);
  }
  return pgn;
}

const std::string kQuickly = "--validation-interval=1000 ";

class PolicyToolsTest : public ::testing::Test {
 protected:
  PolicyToolsTest() {
    WriteFile(dir_ / "a.pgn", SomeGames(60, 1, true));
    Ok("nnet-init --kind=policy --blocks=2 --channels=8 --value-width=8 0.model");
  }

  static std::string Train(const std::string& options, const std::string& files = "a.pgn 1.model") {
    return "nnet-train --use-gpu=no --num-threads=1 --batch-size=16 " + options + " 0.model " +
           files;
  }
  static std::string Evaluate(const std::string& rest) {
    return "nnet-evaluate --use-gpu=no " + rest;
  }
  Outcome Ok(const std::string& command) { return ShellOk(dir_, command); }
  bool Same(const std::string& one, const std::string& other) {
    return ReadFile(dir_ / one) == ReadFile(dir_ / other);
  }
  void Save(const Model& model, const std::string& name) {
    WriteModel(model, *OpenModelOutput(dir_ / name));
  }

  TempDir dir_;
};

TEST_F(PolicyToolsTest, LearnsWithItsDefaultsAndEvaluationAgreesWithValidation) {
  const Outcome training = Ok(Train(kQuickly + "--steps=200"));
  EXPECT_TRUE(training.Logged("waiting for data"));
  EXPECT_FALSE(training.Logged("no search values"));
  const Outcome scores = Ok(Evaluate("--held-out 1.model a.pgn"));
  EXPECT_NEAR(scores.Value("loss") / training.Value("valid-loss"), 1, 1e-5);
  EXPECT_LT(scores.Value("policy-loss"), 4) << "from 8.4";
  EXPECT_NEAR(scores.Value("loss"),
              scores.Value("value-loss") + 0.15 * scores.Value("search-value-loss") +
                  scores.Value("policy-loss") + scores.Value("l2-loss"),
              1e-5);
  const Outcome all = Ok(Evaluate("--batch-size=77 1.model a.pgn"));
  EXPECT_EQ(all.Value("examples"), 1200);
  EXPECT_GT(all.Value("accuracy"), 0.15);
}

TEST_F(PolicyToolsTest, AShortRunEndsWithStatisticsThatFitItsWeights) {
  Ok(Train(kQuickly + "--steps=60") +
     " && model-average --use-gpu=no --refresh-data=a.pgn --refresh-positions=512 1.model fit");
  const auto loss = [&](const std::string& model) {
    return Ok(Evaluate(model + " a.pgn")).Value("loss");
  };
  EXPECT_NEAR(loss("1.model") / loss("fit"), 1, 0.01);
}

TEST_F(PolicyToolsTest, TheLoggedLossIncludesTheL2TermOfTheKernels) {
  const Model model = ReadModel(dir_ / "0.model");
  double squares = 0;
  for (const Tensor& tensor : model.tensors) {
    if (!tensor.name.ends_with("kernel_0")) continue;
    for (const double weight : tensor.floats()) squares += weight * weight;
  }
  EXPECT_NEAR(Ok(Evaluate("0.model a.pgn")).Value("l2-loss"), 1e-4 * squares, 1e-6);
  const auto first_loss = [&](const std::string& options) {
    return Ok(Train("--steps=1 " + options)).Value("train-loss");
  };
  const double bare = first_loss("--l2=0");
  EXPECT_NEAR(first_loss("--l2=0.02") - bare, 0.01 * squares, 1e-4);
  EXPECT_EQ(first_loss("--tensor-decay='*=0'"), bare);
}

TEST_F(PolicyToolsTest, GamesWithoutSearchValuesGiveThatHeadNoWeight) {
  WriteFile(dir_ / "plain.pgn", SomeGames(10, 2, false));
  EXPECT_TRUE(Ok(Train("--steps=3 --l2=0", "plain.pgn 1.model")).Logged("no search values"));
  const char* kernel = "OutputMctsValue/kernel_0";
  EXPECT_TRUE(
      std::ranges::equal(ReadModel(dir_ / "0.model")[kernel], ReadModel(dir_ / "1.model")[kernel]));
}

TEST_F(PolicyToolsTest, LogsChessCoachsTagsInBothRuns) {
  Ok(Train("--steps=7 --log-dir=log --teacher=0.model --rolling-validation=8"));
  for (const char* run : {"training", "validation"}) {
    const std::string events = Ok(fmt::format("cat log/{}/events*", run)).out;
    for (const char* tag :
         {"loss/overall loss", "loss/value loss", "loss/mcts value loss", "loss/policy loss",
          "loss/L2 loss", "accuracy/policy accuracy", "parameters/learning rate",
          "loss/hard cross-entropy", "loss/KL divergence", "initial/conv2d_8/kernel_0",
          "residual_1/batchnorm_0/moving_variance_0", "OutputPolicy/bias_0"}) {
      EXPECT_NE(events.find(tag), std::string::npos) << run << ": " << tag;
    }
  }
}

TEST_F(PolicyToolsTest, ThePiecewiseRateDropsAtSeventhsOfTheRun) {
  Ok(Train("--optimizer=momentum --schedule=piecewise --steps=14 --log-interval=1 --log-dir=log"));
  const std::string rates = R"(sed -n '/"training"/s/.*learning rate":\([^,]*\),.*/\1/p')";
  EXPECT_EQ(Ok(rates + " log/scalars.jsonl | xargs printf '%g\\n' | uniq -c | xargs").out,
            "1 0 1 0.02 4 0.0025 4 0.00025 4 2.5e-05\n");
}

TEST_F(PolicyToolsTest, AStudentMovesTowardsItsTeacher) {
  Ok(Train(kQuickly + "--steps=100", "a.pgn teacher"));
  const std::string taught = "--teacher=teacher --temperature=2 --distillation-weight=1 ";
  const Outcome training = Ok(Train(kQuickly + taught + "--steps=100"));
  const auto scores = [&](const std::string& model) {
    return Ok(Evaluate(taught + "--held-out " + model + " a.pgn"));
  };
  const Outcome student = scores("1.model");
  EXPECT_NEAR(student.Value("loss") / training.Value("valid-loss"), 1, 1e-5);
  EXPECT_LT(student.Value("kl-divergence"), 0.5 * scores("0.model").Value("kl-divergence"));
  EXPECT_NEAR(scores("teacher").Value("kl-divergence"), 0, 1e-4);
  EXPECT_NEAR(student.Value("hard-cross-entropy"),
              Ok(Evaluate("--held-out 1.model a.pgn")).Value("policy-loss"), 1e-5);
}

TEST_F(PolicyToolsTest, RefusesWhatWouldNotActOrWouldDestroy) {
  Ok("nnet-init --width=16 nnue.model && cp 0.model teacher");
  for (const auto& [command, message] : std::vector<std::pair<std::string, std::string>>{
           {Train("--temperature=2"), "no effect without --teacher"},
           {Train("--refresh-positions=9"), "no effect without --average-window"},
           {Train("--optimizer=owlqn"), "batch norm"},
           {Train("--batch-size=1e6"), "expected at most 65536"},
           {Train("--teacher=nnue.model"), "nnue.model: expected a policy network"},
           {Train("--teacher=teacher", "a.pgn teacher"), "input"},
           {"model-average --refresh-data=a.pgn nnue.model 1.model", "not a policy network"},
           {"model-average --refresh-positions=9 0.model 1.model", "without --refresh-data"},
           {"model-average 0.model teacher 1.model", "needs --refresh-data"},
           {"policy-export nnue.model 1.model", "expected a policy network"},
           {"policy-export 0.model teacher", "--overwrite"},
           {"policy-predict nnue.model e4", "expected a policy network"}}) {
    const Outcome outcome = Shell(dir_, command);
    EXPECT_TRUE(outcome.status != 0 && outcome.Logged(message)) << command << "\n" << outcome.err;
  }
  EXPECT_TRUE(Same("0.model", "teacher"));
  EXPECT_FALSE(fs::exists(dir_ / "1.model"));
}

const std::string kWindow =
    "--window-total-games=60 --window-size=25 --window-interval=20 --validation-fraction=0.2 "
    "--validation-size=16 ";

TEST_F(PolicyToolsTest, SurvivesKillsWithATeacherAWindowAndAnAverage) {
  Ok("games-convert --games-per-chunk=10 a.pgn chunks");
  const std::string options = kWindow +
                              "--steps=120 --teacher=0.model --average-window=0.2 "
                              "--refresh-positions=32 --validation-interval=30 ";
  const Outcome calm = Ok(Train(options, "chunks calm.model"));
  const std::string command =
      Train(options + "--checkpoint-dir=saved --checkpoint-interval=7", "chunks 1.model");
  const Kills kills = KillAndResume(dir_, command, "saved", 9, 1);
  EXPECT_GE(kills.total, 3);
  EXPECT_TRUE(kills.last.Logged("Resuming at step"));
  EXPECT_TRUE(Same("1.model", "calm.model"));
  EXPECT_EQ(kills.last.Value("valid-loss"), calm.Value("valid-loss"));
  EXPECT_TRUE(Ok("rm 1.model && " + command).Logged("already complete"));
  EXPECT_TRUE(Same("1.model", "calm.model"));
}

TEST_F(PolicyToolsTest, AResumeTakesMoreChunksAndANewerTeacher) {
  Ok("games-convert --games-per-chunk=10 a.pgn all && mkdir chunks && "
     "cp $(ls all/*.chunk | head -3) chunks && cp 0.model teacher");
  const std::string options = kWindow + "--steps=40 --checkpoint-dir=saved ";
  const auto stage = [&](const std::string& more) {
    return Train(options + more, "chunks 1.model");
  };
  Ok(stage("--teacher=teacher --stop-at-step=20"));
  EXPECT_TRUE(Shell(dir_, stage("")).Logged("teacher was given and is now unset"));
  EXPECT_TRUE(Shell(dir_, stage("--teacher=teacher --temperature=2")).Logged("temperature was 5"));
  EXPECT_EQ(Shell(dir_, stage("--teacher=teacher")).status, 255) << "too few games";
  Ok("cp all/*.chunk chunks && nnet-init --kind=policy --blocks=1 --channels=4 newer");
  const Outcome resumed = Ok(stage("--teacher=newer"));
  EXPECT_TRUE(resumed.Logged("Resuming at step 20"));
  EXPECT_TRUE(resumed.Logged("games [35, 60)"));
}

TEST_F(PolicyToolsTest, AveragedWeightsGetStatisticsOfTheirOwn) {
  const std::string run = "--steps=6 --batch-size=512 --validation-interval=3 --checkpoint-dir=";
  Ok(Train(run + "saved --average-window=0.5 --refresh-positions=1024"));
  // Checkpoints hold the raw weights, which a refresh must not disturb.
  Ok(Train(run + "plain", "a.pgn raw.model") + " && model-average saved/*6.safetensors last.model");
  EXPECT_TRUE(Same("raw.model", "last.model"));

  Model spoiled = ReadModel(dir_ / "1.model");
  for (Tensor& tensor : spoiled.tensors) {
    if (tensor.name.find("moving") != std::string::npos) std::ranges::fill(tensor.floats(), 7);
  }
  Save(spoiled, "spoiled.model");
  Ok("model-average --use-gpu=no --num-threads=1 --refresh-data=a.pgn --refresh-positions=1024 "
     "--decay=0.5 spoiled.model spoiled.model 2.model");
  EXPECT_TRUE(Same("1.model", "2.model"));
  Ok("model-average --refresh-positions=0 spoiled.model spoiled.model 3.model");
  EXPECT_TRUE(Same("spoiled.model", "3.model"));
}

TEST_F(PolicyToolsTest, PredictsFromArgumentsAndLines) {
  const std::string predict = "policy-predict --use-gpu=no --top=2 0.model ";
  const std::string answer = Ok(predict + "1. e4 e5 2. Nf3").out;
  EXPECT_EQ(Split(Trim(answer)).size(), 6U);
  WriteFile(
      dir_ / "lines",
      "startpos moves e2e4 e7e5 g1f3\r\n\nf3 e5 g4 Qh4#\n7k/5Q2/6K1/8/8/8/8/8 b - -\ne5\nd4\n");
  const Outcome lines = Shell(dir_, predict + "<lines");
  EXPECT_EQ(lines.out,
            answer + "value -1.000000 ending checkmate\nvalue 0.000000 ending stalemate\n");
  EXPECT_EQ(lines.status, 255);
  EXPECT_TRUE(lines.Logged("line 5: expected a legal move"));
  EXPECT_EQ(Ok("yes 'e4 e5 Nf3' | head -300 >many; " + predict + "<many | wc -l").out, "300\n");
  // The answer must come while the pipe is still open.
  EXPECT_EQ(Ok("coproc " + predict + "; echo e4 e5 Nf3 >&${COPROC[1]}; " +
               "read -r -t 60 line <&${COPROC[0]}; echo $line")
                .out,
            answer);
}

class PolicyExportTest : public PolicyToolsTest {
 protected:
  void SetUp() override {
    SKIP_UNLESS(HavePython("chess, onnx, onnxruntime"), "onnxruntime");
    Ok(Train(kQuickly + "--steps=40"));
  }

  Outcome Check(const std::string& arguments) {
    return Ok("python3 " + ShellQuote(fs::absolute("tests/cli/policy_onnx.py").string()) + " " +
              arguments);
  }
};

TEST_F(PolicyExportTest, OnnxruntimeGivesOurOutputs) {
  Model swapped = ReadModel(dir_ / "1.model");
  for (Tensor& tensor : swapped.tensors) {
    const std::string& name = tensor.name;
    if (!name.starts_with("value/") && !name.starts_with("OutputValue/")) continue;
    const std::string twin = name[0] == 'v' ? "mcts_" + name : "OutputMcts" + name.substr(6);
    std::ranges::swap_ranges(tensor.floats(), swapped[twin]);
  }
  Save(swapped, "swapped.model");
  WriteFile(dir_ / "game.pgn",
            "Nf3 Nf6 Ng1 Ng8 e4 Nc6 e5 d5 exd6 Be6 dxc7 Qd7 Nf3 g6 Be2 Bg7 O-O Nf6 c8=N Rxc8 *");
  Ok("policy-export 1.model net.onnx");
  EXPECT_EQ(Check("own 1.model net.onnx game.pgn swapped.model").Value("positions"), 20);
}

TEST_F(PolicyExportTest, TheLc0FormGivesOurOutputsOnRealRecords) {
  SKIP_WITHOUT_DATA();
  Ok("policy-export --format=lc0 1.model net.onnx");
  const Outcome checked =
      Check("lc0 1.model net.onnx " + ShellQuote(DataPath("games/lc0-v6")) + "/*.gz");
  EXPECT_EQ(checked.Value("positions"), 324);
  EXPECT_GT(checked.Value("promotions"), 0);
}

TEST_F(PolicyToolsTest, TheRecipeRunsEveryStageAndCanBeRerun) {
  WriteFile(dir_ / "net.conf", "--kind=policy\n--blocks=1\n--channels=4\n");
  const std::string run = ShellQuote(fs::absolute("egs/policy/run.sh").string()) +
                          " --data=a.pgn --dir=exp --teacher-net=net.conf --student-net=net.conf "
                          "--teacher-steps=10 --student-steps=10 --snapshots=2 --held-out=0.1 "
                          "--train-option=--batch-size=16 --refresh-positions=16";
  Ok(run);
  const std::string results = ReadFile(dir_ / "exp/results.txt");
  EXPECT_EQ(std::ranges::count(results, '\n'), 7);
  EXPECT_TRUE(fs::exists(dir_ / "exp/student.onnx"));
  EXPECT_TRUE(Ok(run).Logged("already complete"));
  EXPECT_EQ(ReadFile(dir_ / "exp/results.txt"), results);
  EXPECT_TRUE(Shell(dir_, run + " --train-option=--steps=20").Logged("as --teacher-steps"));
  // A single snapshot must not take the place of the first of two.
  Ok(run + " --snapshots=1 && " + run);
  EXPECT_EQ(ReadFile(dir_ / "exp/results.txt"), results);
}

}  // namespace
}  // namespace hone::testing
