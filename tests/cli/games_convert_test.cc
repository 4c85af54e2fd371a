#include "base/format.h"
#include "support/commands.h"
#include "support/policy_games.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

constexpr std::string_view kGames = R"([WhiteElo "2500"]
[BlackElo "2400"]

1. e4 {+0.30/20} e5 2. Nf3 1-0

[WhiteElo "2500"]

1. d4 d5 1/2-1/2

[Event "illegal"]

1. e4 e5
2. e5 0-1

[Variant "Antichess"]

1. e3 0-1

1. c4 *
)";

class GamesConvertTest : public ::testing::Test {
 protected:
  GamesConvertTest() { WriteFile(dir_ / "in.pgn", kGames); }

  TempDir dir_;
};

TEST_F(GamesConvertTest, CountsAndNamesWhatItSkips) {
  const Outcome all = ShellOk(dir_, "games-convert in.pgn all");
  EXPECT_EQ(all.Value("games"), 2);
  EXPECT_EQ(all.Value("positions"), 5);
  EXPECT_EQ(all.Value("skipped"), 3);
  for (const char* text :
       {"in.pgn, line 13: skipping a game: illegal move: e5", "line 15: skipping a game: variant",
        "line 19: skipping a game: no result"}) {
    EXPECT_TRUE(all.Logged(text)) << all.err;
  }
  const Outcome strong = ShellOk(dir_, "games-convert --min-elo=2400 in.pgn strong");
  EXPECT_EQ(strong.Value("games"), 1);
  EXPECT_TRUE(strong.Logged("BlackElo is missing"));
  ShellFailsCleanly(dir_, "games-convert --min-elo=2401 in.pgn none", "nothing was written");
  EXPECT_EQ(ShellOk(dir_, "ldd $(which games-convert)").out.find("blas"), std::string::npos);
}

TEST_F(GamesConvertTest, ReadsPipesCompressedFilesAndItsOwnChunks) {
  SKIP_WITHOUT_PROGRAM("zstd");
  ShellOk(dir_, R"(set -e; games-convert in.pgn plain; gzip -k in.pgn; pzstd -q in.pgn
    tar -cf in.tar in.pgn.gz
    for input in in.pgn.gz in.pgn.zst in.tar 'zstd -c in.pgn |' - plain; do
      games-convert --overwrite "$input" out <in.pgn; diff -r plain out
    done; head -c -5 in.pgn.zst >cut.zst; : >empty.chunk; : >empty.gz
    printf 'BINP1234' >a.binpack)");
  ShellFailsCleanly(dir_, "games-convert in.pgn cut.zst new", "damaged zstd data");
  ShellFailsCleanly(dir_, "games-convert 'cat in.pgn; false |' new", "failed with status 1");
  ShellFailsCleanly(dir_, "games-convert in.pgn missing new", "cannot open missing");
  ShellFailsCleanly(dir_, "games-convert in.pgn empty.chunk new", "found an empty file");
  ShellFailsCleanly(dir_, "games-convert in.pgn empty.gz new", "found an empty file");
  ShellFailsCleanly(dir_, "games-convert a.binpack new", "found a binpack");
}

TEST_F(GamesConvertTest, NamesThePackedFilesOfAFolder) {
  const Outcome plain = ShellOk(dir_, "mkdir in && cp in.pgn in && games-convert in plain");
  EXPECT_FALSE(plain.Logged("not reading")) << plain.err;
  const Outcome mixed = ShellOk(dir_, "touch in/a.pgn.bz2 in/b.ZIP && games-convert in mixed");
  EXPECT_EQ(mixed.Value("games"), 2);
  EXPECT_TRUE(mixed.Logged("in: not reading a.pgn.bz2 and 1 more like it")) << mixed.err;
}

TEST_F(GamesConvertTest, SplitsByGameAndKeepsTheOrderAtAnyThreadCount) {
  const std::vector<games::Game> games = PolicyGames(0, 200, true);
  std::vector<games::Game> held_out;
  for (int i = 0; i < 20; ++i) {
    WriteChunk(dir_ / fmt::format("{:02}.chunk", i), std::span(games).subspan(10 * i, 10));
  }
  for (const games::Game& game : games) {
    if (game.Hash() < uint64_t{1} << 62) held_out.push_back(game);
  }
  WriteChunk(dir_ / "held-out", held_out);
  const Outcome outcome = ShellOk(dir_, R"(set -e
    games-convert --validation-fraction=0.25 --games-per-chunk=100 --num-threads=4 *.chunk four
    games-convert --validation-fraction=0.25 --games-per-chunk=100 --num-threads=1 *.chunk one
    diff -r one four; cmp held-out four/validation/000000001.chunk; ls -A four)");
  EXPECT_EQ(outcome.Value("games"), 200);
  EXPECT_NEAR(outcome.Value("validation-games"), 50, 20);
  EXPECT_TRUE(outcome.out.ends_with("000000001.chunk\n000000002.chunk\nvalidation\n"));
  for (const std::string chunks : {"four", "four/*"}) {
    ShellOk(dir_, "games-convert --overwrite --games-per-chunk=100 " + chunks +
                      " again && diff -r four again");
  }
}

TEST_F(GamesConvertTest, DestroysNothing) {
  ShellOk(dir_, "games-convert --games-per-chunk=1 in.pgn out; cp -r out copy; cp in.pgn two.pgn");
  ShellFailsCleanly(dir_, "games-convert in.pgn out", "--overwrite");
  ShellFailsCleanly(dir_, "games-convert --overwrite *.pgn", "found a file");
  ShellFailsCleanly(dir_, "games-convert --overwrite out out/", "holds an input");
  ShellFailsCleanly(dir_, "games-convert --overwrite 'cat in.pgn |' .", "expected only chunks");
  ShellFailsCleanly(dir_, "games-convert --overwrite 'false |' out", "failed");
  ShellOk(dir_, "diff -r out copy");
  EXPECT_EQ(ShellOk(dir_, "games-convert --overwrite in.pgn out >&2; ls -A out").out,
            "000000001.chunk\n");
}

TEST_F(GamesConvertTest, LeavesNoChunkWhenKilled) {
  // It has written chunks by the time that the pipe has taken everything.
  const Outcome killed = Shell(dir_, R"(mkfifo pipe
    games-convert --num-threads=1 --games-per-chunk=1000 pipe out & exec 3>pipe
    yes '1. e4 e5 1-0' | head -n 30000 >&3; kill -9 $!; wait $!; ls out out/.draft | head -n 4)");
  EXPECT_EQ(killed.out, "out:\n\nout/.draft:\n000000001.chunk\n");
  ShellFailsCleanly(dir_, "games-convert out again", "found none");
  EXPECT_EQ(ShellOk(dir_, "games-convert in.pgn out >&2; ls -A out").out, "000000001.chunk\n");
  ShellOk(dir_, "mkdir out/.unfinished");
  ShellFailsCleanly(dir_, "games-convert out again", "stopped before it finished");
}

}  // namespace
}  // namespace hone::testing
