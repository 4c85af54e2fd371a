#include "cli/data_tool_checks.h"
#include "support/chains.h"
#include "support/random_games.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

TEST(BinpackMergeTest, TakesPipesAndGzip) { CheckPipesAndGzip("binpack-merge"); }
TEST(BinpackMergeTest, DestroysNothing) { CheckDestroysNothing("binpack-merge"); }
TEST(BinpackMergeTest, RefusesAnotherFormatsName) { CheckRefusesOtherName("binpack-merge"); }
TEST(BinpackMergeTest, RefusesBadInputs) { CheckBadInputs("binpack-merge"); }
TEST(BinpackMergeTest, ReportsAFullDisk) { CheckFullDisk("binpack-merge"); }
TEST(BinpackMergeTest, LeavesNothingWhenKilled) { CheckLeavesNothingWhenKilled("binpack-merge"); }

TEST(BinpackMergeTest, ChecksAllInputsBeforeItWrites) {
  const TempDir dir;
  WriteNumberedChains(dir / "a", 40'000);
  const Outcome outcome = Shell(dir, "head -c -1 a >cut; binpack-merge a a cut -");
  EXPECT_EQ(outcome.status, 255);
  EXPECT_EQ(outcome.out.size(), 0);
}

TEST(BinpackMergeTest, TakesMoreInputsThanDescriptors) {
  const TempDir dir;
  WriteBinpack(dir / "a", RandomGames(3, 1), 1);
  const Outcome outcome = ShellOk(dir,
                                  "gzip -k a; ulimit -n 20; "
                                  "binpack-merge $(printf 'a a.gz a %.0s' {1..50}) out && "
                                  "binpack-info out");
  EXPECT_EQ(outcome.Value("chains"), 450);
}

TEST(BinpackMergeTest, LogsTheRealisedShares) {
  const TempDir dir;
  WriteNumberedChains(dir / "a", 10);
  const Outcome exact = ShellOk(dir, "cp a b; binpack-merge --weights=3:1 a b out");
  EXPECT_TRUE(exact.Logged("a: 75.00% of the output's bytes, 1044 bytes in 3.00 passes"));
  EXPECT_FALSE(exact.Logged("WARNING"));
  EXPECT_TRUE(ShellOk(dir, "binpack-merge --weights=4:3 a b coarse").Logged("misses its weight"));
  EXPECT_EQ(Shell(dir, "binpack-merge --weights=3:1:1 a b none").status, 1);
}

}  // namespace
}  // namespace hone::testing
