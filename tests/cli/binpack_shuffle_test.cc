#include "cli/data_tool_checks.h"
#include "support/chains.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

constexpr const char* kTool = "binpack-shuffle --memory=16M";

TEST(BinpackShuffleTest, TakesPipesAndGzip) { CheckPipesAndGzip(kTool); }
TEST(BinpackShuffleTest, DestroysNothing) { CheckDestroysNothing(kTool); }
TEST(BinpackShuffleTest, RefusesAnotherFormatsName) { CheckRefusesOtherName(kTool); }
TEST(BinpackShuffleTest, RefusesBadInputs) { CheckBadInputs(kTool); }
TEST(BinpackShuffleTest, ReportsAFullDisk) { CheckFullDisk(kTool); }
TEST(BinpackShuffleTest, LeavesNothingWhenKilled) { CheckLeavesNothingWhenKilled(kTool); }

TEST(BinpackShuffleTest, NamesTheFirstCorruptChain) {
  const TempDir dir;
  WriteNumberedChains(dir / "in", 70'000);
  std::string bytes = ReadFile(dir / "in");
  for (const size_t offset : {8 + 34 * 30'000, 1'048'610}) bytes.replace(offset, 8, 8, '\xff');
  WriteFile(dir / "in", bytes);
  const Outcome outcome = Shell(dir, "binpack-shuffle --num-threads=3 in out");
  EXPECT_EQ(outcome.status, 255);
  EXPECT_TRUE(outcome.Logged("in, offset 1020008")) << outcome.err;
  EXPECT_EQ(dir.List(), std::vector<std::string>{"in"});
}

// Chains of one entry need the largest index. The command behind the pipe reads the tool's peak
// once it has the whole output, while the tool waits for it.
TEST(BinpackShuffleTest, StaysWithinItsMemory) {
  const TempDir dir;
  WriteNumberedChains(dir / "part", 200'000);
  ShellOk(dir, "cat part{,,,,,} >in");
  for (const int mebibytes : {16, 32}) {
    const Outcome outcome =
        ShellOk(dir, "binpack-shuffle --num-threads=64 --memory=" + std::to_string(mebibytes) +
                         R"(M in '| binpack-info -; awk "/VmHWM/ {print \"peak\", \$2}" )"
                         "/proc/$PPID/status'");
    EXPECT_EQ(outcome.Value("chains"), 1'200'000);
    EXPECT_LE(outcome.Value("peak"), mebibytes * 1024);
    EXPECT_GT(outcome.Value("peak"), mebibytes * 512);
  }
  const Outcome refused = Shell(dir, "binpack-shuffle --memory=15M in out");
  EXPECT_EQ(refused.status, 1);
  EXPECT_TRUE(refused.Logged("at least 16M"));
}

TEST(BinpackShuffleTest, UsesTheTemporaryFolderThatItIsGiven) {
  const TempDir dir;
  WriteNumberedChains(dir / "in", 10);
  EXPECT_TRUE(Shell(dir, "binpack-shuffle --temp-dir=absent in out").Logged("file in absent"));
}

}  // namespace
}  // namespace hone::testing
