#include <set>

#include "base/text.h"
#include "nnue/engine_file.h"
#include "support/random_nets.h"
#include "support/stockfish.h"

namespace hone::testing {
namespace {

TEST(NnueStockfish, OwnNetSurvivesImportAndExport) {
  SKIP_WITHOUT_PROGRAM("stockfish");
  const TempDir folder;
  ExportStockfishNet(folder, "own.nnue");
  EXPECT_FALSE(ShellOk(folder, "nnue-import own.nnue model").Logged("WARNING"));
  EXPECT_EQ(ShellOk(folder, "nnue-export model again.nnue").Value("check-1"), 69);
  EXPECT_EQ(Shell(folder, "cmp own.nnue again.nnue").status, 0);
  EXPECT_TRUE(Shell(folder, "nnue-eval --width=512 own.nnue").Logged("found --width=1024"));
}

TEST(NnueStockfish, EvalMatchesTheEnginesIntegers) {
  SKIP_WITHOUT_PROGRAM("stockfish");
  SKIP_WITHOUT_DATA();
  const TempDir folder;
  ExportStockfishNet(folder, "own.nnue");
  const std::vector<Row> rows = ReadTable(DataPath("chess/eval-sf15.1.tsv"));
  ASSERT_EQ(rows.size(), 400);
  std::string fens;
  std::string expected;
  for (const Row& row : rows) {
    fens += row.at("fen") + "\n";
    expected += Join({row.at("score"), row.at("psqt"), row.at("positional")}, "\t") + "\n";
  }
  WriteFile(folder / "fens", fens);
  EXPECT_EQ(ShellOk(folder, "nnue-eval --terms own.nnue fens").out, expected);
}

TEST(NnueStockfish, EnginePrintsWhatIsPredictedForARandomNet) {
  SKIP_WITHOUT_PROGRAM("stockfish");
  const TempDir folder;
  Model model = RandomNet(ParseArchitecture("--style=stockfish"), 1);
  SaveModel(model, folder / "model");
  ShellOk(folder, "nnue-export --format=stockfish-15.1 --description=Random model random.nnue");
  EXPECT_EQ(ReadFile(folder / "random.nnue").substr(12, 6), "Random");
  const std::vector<std::string> fens = RandomFens(100, 1);
  EXPECT_TRUE(StockfishAgrees(folder, "random.nnue", fens));

  WriteFile(folder / "fens", Join(fens, "\n"));
  const std::string scores = ShellOk(folder, "nnue-eval random.nnue fens").out;
  EXPECT_EQ(ShellOk(folder, "nnue-eval model fens").out, scores);
  const std::vector<std::string_view> lines = Split(scores, "\n");
  EXPECT_GT(std::set(lines.begin(), lines.end()).size(), 80);

  // Accumulators overflow their 16 bits, and the direct output its 32.
  for (float& weight : model["features.weight"]) weight *= 1500;
  for (float& bias : model["dense1.bias"].last(4 * 16)) bias *= 200;
  nnue::WriteNet(nnue::ExportNet(model, {}), folder / "random.nnue");
  EXPECT_TRUE(StockfishAgrees(folder, "random.nnue", fens));
}

TEST(NnueStockfish, OtherShapesAndFormatsAreRefused) {
  const TempDir folder;
  SaveModel(RandomNet(ParseArchitecture("--style=stockfish --width=6"), 1), folder / "model");
  EXPECT_TRUE(Shell(folder, "nnue-export model net").Logged("loads only --width=1024"));
  for (const std::string format : {"bullet", "stockfish-master"}) {
    EXPECT_TRUE(
        Shell(folder, "nnue-export --format=" + format + " model net").Logged("neither converts"));
  }
  for (const std::string option : {"--transpose=false", "--rounding=truncate"}) {
    EXPECT_EQ(Shell(folder, "nnue-export " + option + " model net").status, 1) << option;
  }
  EXPECT_EQ(folder.List(), std::vector<std::string>{"model"});
}

}  // namespace
}  // namespace hone::testing
