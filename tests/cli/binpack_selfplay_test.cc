#include <filesystem>
#include <set>

#include "base/text.h"
#include "chess/notation.h"
#include "support/chains.h"
#include "support/commands.h"
#include "support/random_games.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

using Numbers = std::vector<int>;

class BinpackSelfplayTest : public ::testing::Test {
 protected:
  // A command that has mock_engine.sh write `out`.
  static std::string Mock(const std::string& arguments, const std::string& options) {
    const std::string script = std::filesystem::absolute("tests/cli/mock_engine.sh");
    return "binpack-selfplay --num-threads=1 --random-plies=0 --engine=" +
           ShellQuote(ShellQuote(script) + " " + arguments) + " " + options + " out";
  }

  Outcome Run(const std::string& command) const { return Shell(dir_, "rm -f out; " + command); }

  template <class Field>
  Numbers Column(Field binpack::Entry::* field) const {
    Numbers values;
    for (const binpack::Entry& entry : ReadBinpack(dir_ / "out")) values.push_back(entry.*field);
    return values;
  }

  size_t Games() const { return ReadChains(dir_ / "out").size(); }
  bool HasOutput() const { return std::filesystem::exists(dir_ / "out"); }

  // A killed process takes a moment to go, and may stay a zombie if nothing adopts it.
  void ExpectNoEngineLeft() const {
    const Outcome outcome = Shell(dir_, R"(for try in {1..500}; do
        grep -qs '^State:.[^Z]' $(sed 's|.*|/proc/&/status|' pids) || exit 0; sleep 0.01
      done; exit 1)");
    EXPECT_EQ(outcome.status, 0);
  }

  TempDir dir_;
};

TEST_F(BinpackSelfplayTest, WritesScoresAndResultsFromTheSideToMove) {
  const Outcome outcome = Run(Mock("none", "--games=1"));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(outcome.Logged("assuming that 100 centipawns are 208 units"));
  EXPECT_TRUE(outcome.Logged("black won 1, drawn 0; checkmate 1"));
  EXPECT_EQ(Games(), 1);
  EXPECT_EQ(Column(&binpack::Entry::score), (Numbers{21, 208, -31998, 31999}));
  EXPECT_EQ(Column(&binpack::Entry::result), (Numbers{-1, 1, -1, 1}));
  EXPECT_EQ(Column(&binpack::Entry::ply), (Numbers{0, 1, 2, 3}));
  Run(Mock("none 'cp 7' none", "--games=1 --pawn-units=100"));
  EXPECT_EQ(Column(&binpack::Entry::score), (Numbers{7, 32002, 7, 32002}));
}

TEST_F(BinpackSelfplayTest, Adjudicates) {
  const auto results = [&](const std::string& scores, const std::string& options) {
    Run(Mock("none " + scores, "--games=1 " + options));
    return Column(&binpack::Entry::result);
  };
  const std::string resign = "--resign-score=50 --resign-plies=2";
  EXPECT_EQ(results("'cp 0' 'cp -50' 'cp 50'", resign), (Numbers{1, -1, 1}));
  EXPECT_EQ(results("'cp 50'", resign), (Numbers{-1, 1, -1, 1}));  // The sides disagree.
  EXPECT_EQ(results("'cp 5'", "--draw-score=5 --draw-plies=2 --draw-from-ply=3"), Numbers(3, 0));
  EXPECT_EQ(results("", "--max-plies=2"), Numbers(2, 0));
}

TEST_F(BinpackSelfplayTest, StopsAtTheFirstLengthReached) {
  EXPECT_EQ(Run(Mock("none", "--positions=9 --games=50 --num-threads=3")).status, 0);
  EXPECT_EQ(Games(), 3);
  EXPECT_EQ(Run(Mock("hang", "--seconds=1")).status, 0);
  EXPECT_EQ(Games(), 2);
  ExpectNoEngineLeft();
}

TEST_F(BinpackSelfplayTest, SendsOptionsAndLimits) {
  Run(Mock("none", "--games=1 --nodes=70 --uci-option=Hash=9 --uci-option='evalfile=my net'"));
  const std::string commands = ReadFile(dir_ / "commands");
  EXPECT_TRUE(commands.starts_with(
      "uci\nsetoption name Hash value 4\nsetoption name Hash value 9\n"
      "setoption name EvalFile value my net\nisready\nucinewgame\nisready\nposition fen "))
      << commands;
  EXPECT_TRUE(commands.ends_with("go nodes 70\nquit\n")) << commands;
}

TEST_F(BinpackSelfplayTest, RefusesWrongUsage) {
  ShellFails(dir_, Mock("", "--games=1") + ".plain", 1, "out.plain: expected a name for binpack");
  for (const char* options : {"--uci-option=Typo=1", "--uci-option=$'EvalFile=x\\nquit'",
                              "--engine=", "--games=0", "--resign-plies=0 --resign-score=9"}) {
    EXPECT_EQ(Run(Mock("none", options)).status, 1) << options;
    EXPECT_FALSE(HasOutput());
  }
  EXPECT_EQ(ReadFile(dir_ / "commands"), "uci\nuci\n");
}

TEST_F(BinpackSelfplayTest, DestroysNothingAndReportsAFullDisk) {
  WriteFile(dir_ / "out", "precious");
  EXPECT_TRUE(Shell(dir_, Mock("none", "")).Logged("out exists"));
  EXPECT_TRUE(Shell(dir_, Mock("none", "--overwrite --book=out")).Logged("also an input"));
  EXPECT_TRUE(Shell(dir_, Mock("none", "--overwrite --engine=false")).Logged("with status 1"));
  EXPECT_EQ(ReadFile(dir_ / "out"), "precious");
  const Outcome full = Run("ln -s /dev/full out; " + Mock("none", "--games=1"));
  EXPECT_EQ(full.status, 255);
  EXPECT_TRUE(full.Logged("No space left"));
}

TEST_F(BinpackSelfplayTest, KeepsFinishedGamesWhenTheEngineFails) {
  const std::map<std::string, std::string> messages = {
      {"crash", "ended with status 3"},
      {"illegal", "illegal move \"e2e5\" in rnbqkbnr/"},
      {"mute", "ended with status 137"},
      {"hang", "did not answer"},
      {"babble", "did not answer"}};
  for (const auto& [fault, message] : messages) {
    const Outcome outcome = Run(Mock(fault, message == "did not answer" ? "--timeout=0.7" : ""));
    EXPECT_EQ(outcome.status, 255) << fault;
    EXPECT_TRUE(outcome.Logged(message)) << outcome.err;
    EXPECT_EQ(outcome.Logged("\"out of cheese\""), fault == "crash");
    EXPECT_EQ(Games(), 2) << fault;
  }
  ExpectNoEngineLeft();
}

TEST_F(BinpackSelfplayTest, KeepsFinishedGamesWhenStoppedAndLeavesNoEngine) {
  for (const int signal : {2, 15, 9}) {
    const Outcome outcome =
        Run("rm -f hanging; " + Mock("hang", "") +
            " & until [[ -e hanging || ! -e /proc/$! ]]; do sleep 0.01; done; " + "kill -" +
            std::to_string(signal) + " $!; wait $!");
    EXPECT_EQ(outcome.status, 128 + signal);
    EXPECT_EQ(HasOutput() ? Games() : 0, signal == 9 ? 0 : 2);
    ExpectNoEngineLeft();
  }
}

TEST_F(BinpackSelfplayTest, EndsAnEngineThatIgnoresQuit) {
  EXPECT_EQ(Run(Mock("stay", "--games=1")).status, 0);
  ExpectNoEngineLeft();
}

TEST_F(BinpackSelfplayTest, GivesUpOnLopsidedOpenings) {
  const Outcome outcome = Run(Mock("none 'cp -301'", ""));
  EXPECT_EQ(outcome.status, 255);
  EXPECT_TRUE(outcome.Logged("lopsided"));
  EXPECT_FALSE(HasOutput());
}

TEST_F(BinpackSelfplayTest, StockfishGivesTheSameFileWithAnyNumberOfEngines) {
  SKIP_WITHOUT_PROGRAM("stockfish");
  const std::string play = "binpack-selfplay --engine=stockfish --depth=3 --nodes=300 --games=6 ";
  const Outcome outcome =
      ShellOk(dir_, play + "--num-threads=1 out && " + play + "--num-threads=3 '| cmp - out' && " +
                        play + "--seed=1 other.gz && binpack-info out");
  EXPECT_TRUE(outcome.Logged("100 centipawns are 361 units") || !outcome.Logged("Stockfish 15.1"));
  EXPECT_EQ(outcome.Value("chains"), 6);
  std::vector<std::string> games = ReadChains(dir_ / "out");
  for (const std::string& game : ReadChains(dir_ / "other.gz")) games.push_back(game);
  EXPECT_EQ(std::set(games.begin(), games.end()).size(), 12);
  EXPECT_EQ(Column(&binpack::Entry::ply).front(), 8);
}

TEST_F(BinpackSelfplayTest, StockfishPlaysFromABookToTheEnd) {
  SKIP_WITHOUT_PROGRAM("stockfish");
  const std::string won = "7k/8/5K2/8/8/8/8/R7 w - - 0 30";
  const std::string level = "4k3/pppp4/8/8/8/8/PPPP4/4K3 w - - 0 1";
  WriteFile(dir_ / "book", won + "\n" + level + "\n7k/8/8/8/8/8/8/K7 w - -\n");
  const std::string play = "binpack-selfplay --engine=stockfish --num-threads=1 --random-plies=0 ";
  ShellOk(dir_, play + "--book=book --games=3 --max-plies=1 out");
  for (const binpack::Entry& entry : ReadBinpack(dir_ / "out")) {
    EXPECT_EQ(chess::ToFen(entry.position), level);
  }
  Run(play + "--book='head -1 book |' --games=1 --max-opening-score=0 --depth=12 " +
      "--uci-option=MultiPV=3 out");
  EXPECT_EQ(Column(&binpack::Entry::score), (Numbers{31997, -31998, 31999}));
  EXPECT_EQ(Column(&binpack::Entry::result), (Numbers{1, -1, 1}));
  EXPECT_EQ(Column(&binpack::Entry::ply), (Numbers{58, 59, 60}));
}

}  // namespace
}  // namespace hone::testing
