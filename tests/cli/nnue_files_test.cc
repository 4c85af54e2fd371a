#include <algorithm>

#include "base/text.h"
#include "chess/notation.h"
#include "support/commands.h"
#include "support/random_nets.h"
#include "support/stockfish.h"

namespace hone::testing {
namespace {

// A small bullet-style model, its config and its export.
class NnueFiles : public ::testing::Test {
 protected:
  NnueFiles() {
    WriteFile(folder_ / "conf", "--width=10\n--output-buckets=2\n");
    SaveModel(model_, folder_ / "model");
    exported_ = Ok("nnue-export model net");
  }

  Outcome Ok(const std::string& command) const { return ShellOk(folder_, command); }

  const TempDir folder_;
  const std::string start_{chess::kStartFen};
  Model model_ = RandomNet(ParseArchitecture("--width=10 --output-buckets=2"), 1);
  Outcome exported_;
};

TEST_F(NnueFiles, ExportPrintsLayoutScalesAndChecks) {
  EXPECT_EQ(exported_.Value("bytes"), ReadFile(folder_ / "net").size());
  EXPECT_EQ(exported_.Value("qa"), 255);
  EXPECT_NE(exported_.out.find("\ndense1.weight offset=15380 type=int16 shape=2x20 scale=64\n"
                               "dense1.bias offset=15460 type=int16 shape=2 scale=16320\n"
                               "padding offset=15464 bytes=24\n"),
            std::string::npos);
  EXPECT_EQ(exported_.Value("check-1"),
            std::stoi(Ok("echo " + start_ + " | nnue-eval --config=conf net").out));
  const Outcome piped = Ok("nnue-export model -");
  EXPECT_EQ(piped.out, ReadFile(folder_ / "net"));
  EXPECT_TRUE(piped.Logged("dense1.bias offset=15460"));
}

TEST_F(NnueFiles, RoundTripsThroughPipes) {
  Ok("nnue-export --transpose=false model - | nnue-import --config=conf --transpose=false - - |"
     "nnue-export --rounding=truncate - - | cmp - net");
  WriteFile(folder_ / "fens", Join(RandomFens(20, 1), "\n"));
  EXPECT_EQ(Ok("cat model | nnue-eval - fens").out, Ok("nnue-eval --config=conf net fens").out);
}

TEST_F(NnueFiles, ExportReplacesOnlyANet) {
  SaveModel(RandomNet(ParseArchitecture("--width=3"), 1), folder_ / "other");
  const std::string before = ReadFile(folder_ / "net");
  WriteFile(folder_ / "text", std::string(before.size(), 'x'));
  ShellFails(folder_, "nnue-export model text", 255, "is not a bullet net");
  ShellFails(folder_, "nnue-export model other", 255, "is not a bullet net");
  ShellFails(folder_, "nnue-export model ./model", 255, "also an input");
  ShellFails(folder_, "nnue-import --config=conf net text", 255, "is not a model");
  Ok("nnue-export other net");
  EXPECT_NE(ReadFile(folder_ / "net"), before);
}

TEST_F(NnueFiles, OverflowLeavesNoOutput) {
  model_["dense1.bias"][1] = 2.1;
  SaveModel(model_, folder_ / "model");
  const std::vector<std::string> before = folder_.List();
  ShellFails(folder_, "nnue-export model new", 255, "model: tensor dense1.bias, element 1");
  EXPECT_EQ(folder_.List(), before);
  EXPECT_EQ(Shell(folder_, "nnue-export model -").out, "");
}

TEST_F(NnueFiles, ImportWarnsOfWhatTrainingWillClamp) {
  EXPECT_FALSE(Ok("nnue-import --config=conf net imported").Logged("WARNING"));
  model_["dense1.weight"][3] = -3;
  SaveModel(model_, folder_ / "model");
  const Outcome outcome = Ok("nnue-export model net && nnue-import --config=conf net imported");
  EXPECT_TRUE(outcome.Logged("1 weights of dense1.weight reach up to 3")) << outcome.err;
  Ok("nnue-export imported - | cmp - net");
}

TEST_F(NnueFiles, WrongInputsAndOptionsAreNamed) {
  ShellFails(folder_, "nnue-import net out", 255, "--config=FILE");
  ShellFails(folder_, "nnue-import --width=11 net out", 255, "for this architecture, found 15488");
  ShellFails(folder_, "nnue-import model out", 255, "found a model");
  ShellFails(folder_, "nnue-import missing out", 255, "missing");
  ShellFails(folder_, "nnue-import /dev/null out", 255, "an empty file");
  ShellFails(folder_, "nnue-export net out", 255, "safetensors");
  ShellFails(folder_, "nnue-export --description=x model out", 1, "no effect");
  ShellFails(folder_, "nnue-eval --terms model", 1, "no effect");
  ShellFails(folder_, "nnue-eval --config=conf --rounding=truncate net", 1, "no effect");
  ShellFails(folder_, "nnue-eval --qa=181 model", 255, "found --qa=255");
  ShellFails(folder_, "echo | nnue-eval model - out", 255, "found none");
  ShellFails(folder_, "nnue-eval -", 1, "both standard input");
  ShellFails(folder_, "nnue-import --config=/dev/null net out", 255, "/dev/null holds no options");
  EXPECT_EQ(folder_.List(), (std::vector<std::string>{"conf", "model", "net"}));
}

TEST_F(NnueFiles, EvalReadsListsAsPeopleSaveThem) {
  const std::string score = Ok("echo " + start_ + " | nnue-eval model").out;
  const std::string epd = start_.substr(0, start_.size() - 4);
  WriteFile(folder_ / "fens", "\xef\xbb\xbf" + start_ + "\r\n\r\n \t\n" + epd +
                                  " bm e4; id \"x\";\n" + start_ + " | 31 | 0.5\n  " + start_);
  EXPECT_EQ(Ok("nnue-eval model fens").out, score + score + score + score);

  WriteFile(folder_ / "bad", start_ + "\n\nnonsense\n" + start_);
  ShellFails(folder_, "nnue-eval model bad out", 255, "bad, line 3: bad FEN");
  EXPECT_EQ(std::ranges::count(folder_.List(), "out"), 0);
  EXPECT_EQ(Shell(folder_, "nnue-eval model bad").out, score);
  ShellFails(folder_, "tr '\\n' '\\r' <fens | nnue-eval model", 255, "not CR");
  ShellFails(folder_, "nnue-eval model fens bad", 255, "--overwrite");
  Ok("nnue-eval --overwrite model fens bad");
  EXPECT_EQ(ReadFile(folder_ / "bad"), score + score + score + score);
}

TEST_F(NnueFiles, EvalTakesChess960) {
  const auto score = [&](const std::string& rights) {
    return Ok("echo bqnb1rkr/pp3ppp/3ppn2/2p5/5P2/P2P4/NPP1P1PP/BQ1BNRKR w " + rights +
              " - 2 9 | nnue-eval model")
        .out;
  };
  EXPECT_EQ(score("HFhf"), score("-"));
  EXPECT_EQ(score("KQkq"), score("-"));
}

TEST_F(NnueFiles, EvalKeepsTheOrderOverManyBatches) {
  const std::string fens = Join(RandomFens(101, 2), "\n") + "\n";
  WriteFile(folder_ / "few", fens);
  const std::string scores = Ok("nnue-eval --num-threads=1 model few").out;
  std::string many;
  std::string expected;
  for (int i = 0; i < 400; ++i) {
    many += fens;
    expected += scores;
  }
  WriteFile(folder_ / "many", many);
  EXPECT_TRUE(Ok("nnue-eval --num-threads=3 model many").out == expected);
  EXPECT_TRUE(Ok("cat many | nnue-eval --num-threads=3 model").out == expected);
}

TEST_F(NnueFiles, EvalAnswersBeforeTheNextLineIsSent) {
  const std::string ask = "echo " + start_ + " >&${COPROC[1]}; read -t 60 -u ${COPROC[0]} score;" +
                          "echo score $score;";
  const std::string answer = "score " + Ok("echo " + start_ + " | nnue-eval model").out;
  EXPECT_EQ(Ok("coproc nnue-eval model;" + ask + ask).out, answer + answer);
}

TEST_F(NnueFiles, ToolsLoadNoBlasOrCuda) {
  for (const std::string tool : {"nnue-export", "nnue-import", "nnue-eval", "model-info"}) {
    const std::string libraries = Ok("ldd $(command -v " + tool + ")").out;
    EXPECT_EQ(libraries.find("blas"), std::string::npos) << tool;
    EXPECT_EQ(libraries.find("libcuda"), std::string::npos) << tool;
  }
}

}  // namespace
}  // namespace hone::testing
