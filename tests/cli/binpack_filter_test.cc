#include <filesystem>

#include "cli/data_tool_checks.h"
#include "support/random_games.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

constexpr const char* kTool = "binpack-filter";

TEST(BinpackFilterTest, TakesPipesAndGzip) { CheckPipesAndGzip(kTool); }
TEST(BinpackFilterTest, DestroysNothing) { CheckDestroysNothing(kTool); }
TEST(BinpackFilterTest, RefusesBadInputs) { CheckBadInputs(kTool); }
TEST(BinpackFilterTest, ReportsAFullDisk) { CheckFullDisk(kTool); }
TEST(BinpackFilterTest, LeavesNothingWhenKilled) { CheckLeavesNothingWhenKilled(kTool); }

TEST(BinpackFilterTest, SalvagesTheStartOfATruncatedGzipFile) {
  const TempDir dir;
  WriteBinpack(dir / "in.gz", RandomGames(2000, 1), 5000);
  const Outcome outcome =
      ShellOk(dir, "truncate -s -100 in.gz && binpack-filter --salvage in.gz - | binpack-info -");
  EXPECT_GT(outcome.Value("chains"), 1000);
  EXPECT_TRUE(outcome.Logged("ends early")) << outcome.err;
}

TEST(BinpackFilterTest, RefusesOptionsThatWouldNotAct) {
  const TempDir dir;
  for (const char* command : {"binpack-filter --memory=1G in out", "binpack-info --filtered in"}) {
    EXPECT_TRUE(Shell(dir, command).Logged("has no effect")) << command;
  }
}

TEST(BinpackSplitTest, WritesAllOutputsOrNone) {
  const TempDir dir;
  WriteBinpack(dir / "in", RandomGames(10, 1));
  EXPECT_TRUE(Shell(dir, "binpack-split --games=10 in a b").Logged("b would be empty"));
  EXPECT_TRUE(Shell(dir, "binpack-split in a ./a").Logged("two outputs"));
  EXPECT_TRUE(Shell(dir, "binpack-split --overwrite in a in").Logged("also an input"));
  EXPECT_TRUE(Shell(dir, "binpack-split --games=3 in a /dev/full").Logged("No space left"));
  EXPECT_EQ(dir.List(), std::vector<std::string>{"in"});
  EXPECT_EQ(ShellOk(dir, "binpack-split --games=3 - a - <in | binpack-info -").Value("chains"), 7);
}

TEST(BinpackInfoTest, PrintsStatistics) {
  SKIP_WITHOUT_DATA();
  const TempDir dir;
  const std::string info = "binpack-info --statistics ";
  const std::string small = DataPath("chess/small.binpack") + " ";
  const Outcome presets = ShellOk(dir, info + small);
  EXPECT_NEAR(presets.Value("nnue-pytorch:kept"), 7.5, 0.2);
  EXPECT_NEAR(presets.Value("nnue-pytorch:--filtered"), 12.31, 0.01);
  EXPECT_EQ(presets.Value("result:black-won") + presets.Value("result:drawn") +
                presets.Value("result:white-won"),
            presets.Value("entries"));
  const Outcome sampled = ShellOk(
      dir, "for i in {1..9}; do cat " + small + "; done | " + info + "--filter=nnue-pytorch -");
  EXPECT_NEAR(sampled.Value("filter:kept"), 7.5, 1);
}

TEST(EngineMatchTest, GivesEachEngineBothColours) {
  const TempDir dir;
  // Black wins every game of the mock.
  const Outcome outcome =
      ShellOk(dir, "engine-match --games=4 --random-plies=0 --max-opening-score=0 --engine='" +
                       std::filesystem::absolute("tests/cli/mock_engine.sh").string() + " none'");
  EXPECT_EQ(outcome.Value("wins"), 2);
  EXPECT_EQ(outcome.Value("losses"), 2);
  EXPECT_TRUE(Shell(dir, "engine-match --engine=true --games=3").Logged("an even number"));
  EXPECT_EQ(Shell(dir, "engine-match --engine=true").status, 255);
}

TEST(EngineMatchTest, FindsTheStrongerSide) {
  SKIP_WITHOUT_PROGRAM("stockfish");
  const TempDir dir;
  const Outcome outcome =
      ShellOk(dir,
              "engine-match --games=6 --depth=4 --num-threads=1 --opponent-option='Use NNUE=false' "
              "--opponent-option='Skill Level=0' --engine=" +
                  FindProgram("stockfish"));
  EXPECT_GE(outcome.Value("wins"), 4);
}

}  // namespace
}  // namespace hone::testing
