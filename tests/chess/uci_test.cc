#include "chess/notation.h"
#include "chess/score_units.h"
#include "chess/uci_protocol.h"
#include "support/testing.h"

namespace hone::chess {
namespace {

UciScore Centipawns(int value) { return {UciScore::kCentipawns, value}; }
UciScore Mate(int moves) { return {UciScore::kMate, moves}; }

std::optional<UciScore> ScoreOf(std::initializer_list<std::string_view> lines) {
  ScoreTracker tracker;
  for (const std::string_view line : lines) tracker.Read(line);
  return tracker.score();
}

TEST(ScoreTrackerTest, TakesTheLastExactScoreOfTheBestVariation) {
  EXPECT_EQ(ScoreOf({"info depth 1 score cp 5", "info depth 2 multipv 1 score cp -7 pv e2e4",
                     "info depth 2 multipv 2 score cp -90", "info score cp -300 multipv 3",
                     "info depth 3 score cp 40 wdl 1 2 3 lowerbound nodes 9",
                     "info depth 3 score cp -40 upperbound", "info string score cp 1",
                     "info depth 3 currmove e2e4", "debug score cp 2"}),
            Centipawns(-7));
  EXPECT_EQ(ScoreOf({"info score cp +12", "info\tscore  mate -3"}), Mate(-3));
}

TEST(ScoreTrackerTest, FallsBackOnABoundAndIgnoresMalformedScores) {
  EXPECT_EQ(ScoreOf({"info score cp 1 upperbound", "info score cp 9 lowerbound"}), Centipawns(9));
  EXPECT_FALSE(ScoreOf({"", "info", "info score", "info score cp", "info score cp 1.5",
                        "info score cp 99999999999", "info score wins 3"}));
}

TEST(SearchLimitsTest, SendsOnlyTheLimitsThatAreGiven) {
  SearchLimits limits;
  EXPECT_EQ(limits.GoCommand(), "go depth 8");
  limits.nodes = 5000;
  EXPECT_EQ(limits.GoCommand(), "go nodes 5000");
  EXPECT_EQ((SearchLimits{3, 10, 20}).GoCommand(), "go depth 3 nodes 10 movetime 20");
}

UciOptionTable SampleOptions() {
  UciOptionTable table;
  table.Declare("option name Skill Level type spin default 20 min -3 max 20");
  table.Declare("option name Clear Hash type button");
  table.Declare("option name UCI_Chess960 type check default false");
  table.Declare("option name EvalFile type string default nn.nnue");
  table.Declare("option name Style type combo default Solid var Solid var Very Risky");
  return table;
}

TEST(UciOptionTableTest, WritesSettingsAsTheEngineSpellsThem) {
  const UciOptionTable table = SampleOptions();
  EXPECT_EQ(table.SetCommand("skill level = -2"), "setoption name Skill Level value -2");
  EXPECT_EQ(table.SetCommand("Clear Hash"), "setoption name Clear Hash");
  EXPECT_EQ(table.SetCommand("UCI_Chess960=0"), "setoption name UCI_Chess960 value false");
  EXPECT_EQ(table.SetCommand("EvalFile=a b/lr=1.nnue"),
            "setoption name EvalFile value a b/lr=1.nnue");
  EXPECT_EQ(table.SetCommand("Style=very risky"), "setoption name Style value Very Risky");
}

TEST(UciOptionTableTest, RefusesWhatWouldNotActOrWouldLeaveItsLine) {
  const UciOptionTable table = SampleOptions();
  EXPECT_FAILS(table.SetCommand("Skil=1"), "no such option; it has: Clear Hash, EvalFile");
  EXPECT_FAILS(table.SetCommand("Skill Level=21"), "from -3 to 20");
  EXPECT_FAILS(table.SetCommand("Skill Level=high"), "whole number");
  EXPECT_FAILS(table.SetCommand("Style=Wild"), "Solid, Very Risky");
  EXPECT_FAILS(table.SetCommand("EvalFile"), "NAME=VALUE");
  EXPECT_FAILS(table.SetCommand("Clear Hash=1"), "no value");
  EXPECT_FAILS(table.SetCommand("UCI_Chess960=true"), "standard chess");
  EXPECT_FAILS(table.SetCommand("EvalFile=a\nquit"), "control character");
  EXPECT_FAILS(table.SetCommand("EvalFile=a\rquit"), "control character");
}

TEST(ScoreUnitsTest, KnowsTheReleasesOfStockfish) {
  const auto pawn = [](std::string_view name, const Position& position = Position::Start()) {
    return ScoreUnits::OfRelease(name).value().Convert(Centipawns(100), position);
  };
  EXPECT_EQ(pawn("Stockfish 10 64 POPCNT"), 208);
  EXPECT_EQ(pawn("Stockfish 15"), 208);
  EXPECT_EQ(pawn("Stockfish 15.1"), 361);
  EXPECT_EQ(pawn("Stockfish 16"), 328);
  // At the anchor of the model, a material of 58, its coefficients simply add up.
  EXPECT_EQ(
      pawn("Stockfish 17", ParseFen("rnb1kbn1/8/ppppp3/8/8/PPPPPP2/8/RNBQKBNR w - -").position),
      372);
  EXPECT_FALSE(ScoreUnits::OfRelease("Other 15.1"));
}

TEST(ScoreUnitsTest, GuessesForOtherEngines) {
  const std::string newest = ScoreUnits::OfRelease("Stockfish 18")->Describe();
  EXPECT_EQ(ScoreUnits::Guess("Stockfish dev-20260131-cb3d4ee9").Describe(), newest);
  EXPECT_EQ(ScoreUnits::Guess("Stockfish 19.1").Describe(), newest);
  EXPECT_EQ(ScoreUnits::Guess("Stockfish 130321").Describe(), "100 centipawns are 208 units");
  EXPECT_EQ(ScoreUnits::Guess("").Describe(), "100 centipawns are 208 units");
}

TEST(ScoreUnitsTest, CountsMatesInPliesAndKeepsEvaluationsBelowThem) {
  const auto convert = [](UciScore score) {
    return ScoreUnits(361).Convert(score, Position::Start());
  };
  EXPECT_EQ(convert(Centipawns(-50)), -181);
  EXPECT_EQ(convert(Mate(1)), 31999);
  EXPECT_EQ(convert(Mate(3)), 31995);
  EXPECT_EQ(convert(Mate(-2)), -31996);
  EXPECT_EQ(convert(Centipawns(INT32_MIN)), -31507);
  EXPECT_GT(convert(Mate(INT32_MAX)), convert(Centipawns(INT32_MAX)));
}

}  // namespace
}  // namespace hone::chess
