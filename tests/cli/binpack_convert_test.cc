#include "cli/data_tool_checks.h"
#include "support/random_games.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

const std::string kTool = "binpack-convert --to=binpack";

TEST(BinpackConvert, WorksThroughPipesAndGzip) { CheckPipesAndGzip(kTool); }
TEST(BinpackConvert, DestroysNothing) { CheckDestroysNothing(kTool); }
TEST(BinpackConvert, ReportsBadInputs) { CheckBadInputs(kTool); }
TEST(BinpackConvert, ReportsAFullDisk) { CheckFullDisk(kTool); }
TEST(BinpackConvert, LeavesNothingWhenKilled) { CheckLeavesNothingWhenKilled(kTool); }

TEST(BinpackConvert, GivesTheBytesOfStockfishsTools) {
  SKIP_WITHOUT_DATA();
  const TempDir dir;
  const char* const sums[][3] = {
      {"small", "plain", "27af085a99a4ba355ae8c26ad8db0786b1b0fd97a1aecaa28d170b26475072d0"},
      {"small", "bin", "cbbed95b180253fa173edc169ca93c2f8cb192b19698e1af2c4590037ef53a8c"},
      {"selfplay-d2", "plain", "d2715334b444161d8de37e35a34f316214bb7ddcfed072d175fd22a9f95926bc"},
      {"selfplay-d2", "bin", "d1a0ac7d87db3f6c62ef4751d1d4b4fa3de53124466434dbc06344ee1cb0cb48"},
      {"dfrc-d4", "plain", "1a3015b008cf669bfca46b84c945029c294977a09b9cc5d6e38b3271cb7af7dc"},
      {"dfrc-d4", "bin", "b04bf60e2e944c713c002126d61f1bce4b29c36813843e904b6150b2805d03c1"}};
  for (const auto& [name, format, sum] : sums) {
    const Outcome outcome =
        ShellOk(dir, "in=" + DataPath("chess/") + name + ".binpack out=out." + format +
                         "; binpack-convert $in $out && sha256sum $out && "
                         "binpack-convert --to=binpack $out - | cmp - $in && rm $out");
    EXPECT_TRUE(outcome.out.starts_with(sum)) << name << '.' << format;
  }
}

TEST(BinpackConvert, GivesTheCornerFiles) {
  SKIP_WITHOUT_DATA();
  const TempDir dir;
  const std::string corner = DataPath("chess/corner");
  const auto expect = [&](const std::string& from, const std::string& to, const char* options) {
    ShellOk(dir, "binpack-convert --to=" + to + options + corner + from + " - | cmp - " + corner +
                     "." + to);
  };
  for (const char* from : {".binpack", "-2020-writer.binpack", ".plain", ".bin"}) {
    expect(from, "plain", " ");
    expect(from, "bin", " ");
    expect(from, "bulletformat", " --keep-skipped ");
  }
  for (const char* from : {".binpack", ".plain"}) expect(from, "binpack", " ");
  ShellOk(dir, "binpack-convert --to=viriformat " + corner +
                   ".binpack - | binpack-convert --to=bulletformat --keep-skipped - - | cmp - " +
                   corner + ".bulletformat");
  EXPECT_TRUE(ShellOk(dir, "binpack-convert " + corner + ".binpack out.bulletformat")
                  .Logged("dropped 7 entries marked as skipped"));
  EXPECT_EQ(ReadFile(dir / "out.bulletformat").size(), 490 * 32);
}

TEST(BinpackConvert, RefusesOptionsThatCannotAct) {
  const TempDir dir;
  WriteBinpack(dir / "a.binpack", RandomGames(1, 1));
  for (const char* words : {"a.binpack out", "a.binpack out.pgn", "--keep-skipped a.binpack b.bin",
                            "--pawn-units=100 a.binpack b.bin", "--to=epd a.binpack b.bin"}) {
    EXPECT_EQ(Shell(dir, std::string("binpack-convert ") + words).status, 1) << words;
  }
  EXPECT_EQ(dir.List().size(), 1);
}

TEST(BinpackConvert, EveryToolNamesTheRealFormat) {
  const TempDir dir;
  WriteBinpack(dir / "a.binpack", RandomGames(3, 1));
  ShellOk(dir, "binpack-convert --to=viriformat a.binpack b.binpack");
  for (const char* command :
       {"info b.binpack", "merge a.binpack b.binpack out", "shuffle b.binpack out",
        "shuffle - out <b.binpack", "filter b.binpack out", "convert b.binpack out.bin"}) {
    const Outcome outcome = Shell(dir, std::string("binpack-") + command);
    EXPECT_EQ(outcome.status, 255) << command;
    EXPECT_TRUE(outcome.Logged("looks like viriformat")) << outcome.err;
  }
}

}  // namespace
}  // namespace hone::testing
