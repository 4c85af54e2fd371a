#include "chess/pgn.h"

#include <cmath>
#include <filesystem>

#include "base/format.h"
#include "base/random.h"
#include "chess/moves.h"
#include "chess/pgn_reader.h"
#include "chess/san.h"
#include "support/commands.h"
#include "support/testing.h"

namespace hone::chess {
namespace {

using namespace hone::testing;
using Texts = std::vector<std::string>;

std::string Outline(const PgnLine& moves) {
  std::string text;
  for (const PgnMove& move : moves) {
    text += ' ' + (move.move.IsNone() ? "0000" : ToUci({move.move.from, move.move.to}));
    if (move.move.kind == MoveKind::kPromotion) text += ToUci(move.move).back();
    for (const PgnLine& variation : move.variations) text += " (" + Outline(variation) + " )";
  }
  return text;
}

// For each game its result and moves, or its problem.
Texts Outlines(Input& input, PgnDetail detail, bool with_lines = true) {
  PgnReader reader(input);
  Texts outlines;
  PgnGame game;
  for (PgnText text; reader.Next(text);) {
    if (const auto problem = ParsePgn(text, detail, game)) {
      outlines.emplace_back(problem->kind);
      if (with_lines) outlines.back() += fmt::format(", line {}", problem->line);
    } else {
      outlines.push_back((game.result ? std::to_string(*game.result) : "*") + Outline(game.moves));
    }
  }
  return outlines;
}

Texts Outlines(const std::string& pgn, PgnDetail detail = PgnDetail::kEverything) {
  Input input("test", pgn);
  return Outlines(input, detail);
}

PgnGame OnlyGame(const std::string& pgn) {
  Input input("test", pgn);
  PgnReader reader(input);
  PgnText text;
  PgnGame game;
  EXPECT_TRUE(reader.Next(text));
  EXPECT_FALSE(ParsePgn(text, PgnDetail::kEverything, game)) << pgn;
  EXPECT_FALSE(reader.Next(text)) << pgn;
  return game;
}

PgnLine RandomLine(Position position, int length, Random& random) {
  PgnLine line;
  for (std::vector<Move> moves; length-- > 0 && !(moves = LegalMoves(position)).empty();) {
    const bool passes = random.Below(40) == 0 && !position.InCheck();
    PgnMove& next = line.emplace_back(PgnMove{passes ? Move() : moves[random.Below(moves.size())]});
    if (random.Below(9) == 0) next.nags.push_back(random.Below(256));
    if (random.Below(9) == 0) next.comment = "1-0 (or; not)\n[%clk 0:01] {";
    while (line.size() > 1 && length > 3 && random.Below(20) == 0) {
      next.variations.push_back(RandomLine(position, length / 4, random));
      if (random.Below(2) == 0) next.variations.back()[0].comment_before = "Better is";
    }
    position = AfterMoveOrPass(position, next.move);
  }
  return line;
}

PgnGame RandomGame(Random random) {
  PgnGame game;
  game.tags = {{"Event", R"(a "b"] \)"}, {"Site", ""}};
  game.comment = "first";
  game.result = static_cast<int>(random.Below(3)) - 1;
  game.moves = RandomLine(Position::Start(), 150, random);
  return game;
}

TEST(San, TakesTheWaysThatPeopleWriteMoves) {
  const Position position = ParseFen("r3k3/1P6/8/3pP3/8/N7/8/N3K2R w Kq d6").position;
  const std::map<std::string, std::string> moves = {
      {"O-O", "O-O"},   {"0-0+", "O-O"},     {"e1g1", "O-O"},       {"e1h1", "O-O"},
      {"b8Q", "b8=Q+"}, {"b7a8n", "bxa8=N"}, {"bxa8=R", "bxa8=R+"}, {"ed6", "exd6"},
      {"N1c2", "N1c2"}, {"Na3-c2", "N3c2"},  {"a1b3", "Nb3"},       {"Pe6", "e6"},
      {"Z0", "--"}};
  for (const auto& [text, san] : moves) {
    const SanReading reading = ParseSan(position, text);
    ASSERT_EQ(reading.status, SanReading::kLegal) << text;
    EXPECT_EQ(ToSan(position, reading.move), san);
  }
  for (const char* text : {"Nc2", "Nac2"}) {
    EXPECT_EQ(ParseSan(position, text).status, SanReading::kAmbiguous);
  }
  for (const char* text : {"b8", "b8=K", "e6=Q", "d6", "O-O-O", "Kg1", "Kh1", "Qd1", "e8d8"}) {
    EXPECT_EQ(ParseSan(position, text).status, SanReading::kIllegal) << text;
  }
  for (const char* text : {"", "N", "Sf3", "e9", "P@e4"}) {
    EXPECT_EQ(ParseSan(position, text).status, SanReading::kUnreadable) << text;
  }
}

TEST(Pgn, APercentSignBeginsNoEscapeInAComment) {
  const PgnGame game = OnlyGame("1. e4 {[\n%eval 0.3]} e5\n% escaped\n2. Nf3 {50\n % win} Nc6 *");
  EXPECT_EQ(Outline(game.moves), " e2e4 e7e5 g1f3 b8c6");
  EXPECT_EQ(OnlyGame(ToPgn(game)).moves.at(2).comment, "50\n% win");
}

TEST(Pgn, ReadsAHugeTagOfQuotesBeforeManySpaces) {
  constexpr size_t kCount = 1 << 20;
  std::string tag = "[Event \"";
  for (size_t i = 0; i < kCount; ++i) tag += "\\\"";
  const PgnGame game = OnlyGame(tag + "\"]" + std::string(kCount, ' ') + "\n\n1. e4 1-0");
  EXPECT_TRUE(TagValue(game.tags, "Event") == std::string(kCount, '"'));
}

TEST(Pgn, KeepsAnnotationsWhereTheyStand) {
  const PgnGame game = OnlyGame(
      "% for programs\n[White \"A \\\"B\\\"\"] [Round 3]\n\n{Intro} 1.e4!? $14 {one} {two}\n"
      "({Or} 1. d4 ; solid\n d5 (1...f5 +-)) 1\u2026\u00a0e5 0-1 {resigns}");
  EXPECT_EQ(game.tags, (std::vector<PgnTag>{{"White", "A \"B\""}, {"Round", "3"}}));
  EXPECT_EQ(ToPgn(game),
            "[White \"A \\\"B\\\"\"]\n[Round \"3\"]\n\n{Intro} 1. e4 $5 $14 {one two} ({Or} 1. d4 "
            "{solid} 1... d5 (1... f5 $18))\n1... e5 {resigns} 0-1\n\n");
}

TEST(Pgn, FindsWhereGamesEnd) {
  const Texts two = {"1 e2e4", "* d2d4"};
  for (const char* text :
       {"1. e4 1-0 1. d4", "1. e4 1-0[Event \"\"]\n1. d4", "[Result \"1-0\"]\ne4\n[A \"\"]\nd4",
        "[Result \"1-0\"]\r\r1. e4 ;x\r[A \"\"]\r\rd4 *\r", "[Result \"1-0\"]\n\n1. e4\n\n1. d4\n",
        "[A \"\"]\r\n\r\n\r\n{x}\r\n\r\n1.\r\n\r\ne4 1-0\r\n\xef\xbb\xbf[A \"\"] d4 *\x1a"}) {
    EXPECT_EQ(Outlines(text), two) << text;
  }
  EXPECT_EQ(Outlines("[A \"1\"]\n\n[A \"2\"]\n\n\n[B \"3\"]"), Texts(3, "*"));
}

TEST(Pgn, AnIntroductionDoesNotPartTheTagsFromTheMoves) {
  for (const std::string intro : {"{two\nlines} ", "{two\nlines}\t; more", "{one}\n; more"}) {
    EXPECT_EQ(Outlines("[Result \"1-0\"]\n\n" + intro + "\n\n1. e4"), Texts{"1 e2e4"}) << intro;
  }
  EXPECT_EQ(Outlines("{one} 1. e4 {two}\n\n1. d4"), (Texts{"* e2e4", "* d2d4"}));
}

TEST(Pgn, ARemarkAfterTheResultCostsNoGame) {
  EXPECT_EQ(Outlines("1. e4 1-0 (time)\n\n1. d4 0-1"),
            (Texts{"1 e2e4", "bad syntax, line 1", "-1 d2d4"}));
}

TEST(Pgn, NamesAProblemAndGoesOn) {
  const std::map<std::string, std::string> cases = {
      {"\n1. e4\ne4", "illegal move, line 4"},
      {"1. d4 a6 2. Nf3 a5 3. Nd2", "ambiguous move, line 2"},
      {"1. e4 {never\nclosed", "bad syntax, line 2"},
      {"1. e4 (1. d4\n1-0", "bad syntax, line 2"},
      {"1. e4 ) e5", "bad syntax, line 2"},
      {"1. e4 e5 2. Sf3 *", "bad syntax, line 2"},
      {"[Variant \"Atomic\"] 1. e4", "variant, line 1"},
      {"[FEN \"8/8 w\"] 1. e4", "bad start, line 1"},
      {"1. e4 {" + std::string(kMostPgnBytes, 'x') + "}", "too large, line 1"}};
  for (const auto& [text, problem] : cases) {
    for (const PgnDetail detail : {PgnDetail::kMainLine, PgnDetail::kEverything}) {
      EXPECT_EQ(Outlines("[Event \"\"]\n" + text + "\n[Event \"\"]\n1. c4 1-0", detail),
                (Texts{problem, "1 c2c4"}));
    }
  }
  EXPECT_EQ(Outlines("e4 (Ke2) e5", PgnDetail::kMainLine), Texts{"* e2e4 e7e5"});
  EXPECT_EQ(Outlines("e4 (Ke2) e5"), Texts{"illegal move, line 1"});
  EXPECT_EQ(Outlines("e4 " + std::string(1'000'000, '(')), Texts{"too large, line 1"});
  std::string endless;
  for (int i = 0; i <= kMostPgnMoves; ++i) endless += "-- ";
  EXPECT_EQ(Outlines(endless), Texts{"too large, line 1"});
  EXPECT_FAILS(Outlines(std::string("\xff\xfe[\0E\0", 6)), "UTF-16");
}

TEST(Pgn, CastlesInChess960) {
  const auto played = [](std::string_view fen, std::string_view moves) {
    return Outlines(fmt::format("[Variant \"Chess960\"][FEN \"{}\"] {} *", fen, moves))[0];
  };
  constexpr std::string_view kOpen = "1r3kr1/5pp1/8/8/8/8/5PP1/1R3KR1 w GBkq -";
  EXPECT_EQ(played(kOpen, "O-O-O O-O Kc2 Rfe8 Rde1 Kh7"), "* f1b1 f8g8 c1c2 f8e8 d1e1 g8h7");
  // Through check, after the rook has moved, and from behind the rook.
  EXPECT_EQ(played(kOpen, "O-O-O O-O-O"), "illegal move, line 1");
  EXPECT_EQ(played(kOpen, "Rh1 f6 Rg1 f5 O-O"), "illegal move, line 1");
  EXPECT_EQ(played("4k3/8/8/8/8/8/8/rR2K3 w Q -", "O-O-O"), "illegal move, line 1");
  EXPECT_EQ(played("4k3/8/8/8/8/8/8/1R2K3 w K -", ""), "bad start, line 1");
}

TEST(Pgn, ReadsEvaluationsForTheMover) {
  EXPECT_EQ(FindEvaluation("[%clk 0:01] [%eval 0.42,20]", kBlack), -0.42);
  EXPECT_EQ(FindEvaluation("[%eval #-3]", kBlack), INFINITY);
  EXPECT_EQ(FindEvaluation("d=33, wv=-M12, R50=50", kWhite), -INFINITY);
  EXPECT_EQ(FindEvaluation("+0.15/26 28s", kBlack), 0.15);
  EXPECT_EQ(FindEvaluation("+M3/127 0.002s", kBlack), INFINITY);
  for (const char* wrapped : {"[%eval\n2.5]", "[%eval\u00a02.5\r\n]", "d=33,\nwv=2.5,\nR50=50"}) {
    EXPECT_EQ(FindEvaluation(wrapped, kWhite), 2.5) << wrapped;
  }
  for (const char* comment :
       {"", "book", "1/2 a point", "0.5", "[%eval nan]", "[%eval 1,25]", "[%eval", "Mr. X/Y"}) {
    EXPECT_EQ(FindEvaluation(comment, kWhite), std::nullopt) << comment;
  }
}

TEST(Pgn, ReadsWhatItWrites) {
  for (int seed = 0; seed < 100; ++seed) {
    const PgnGame game = RandomGame(Random(seed, "pgn"));
    const PgnGame read = OnlyGame(ToPgn(game));
    EXPECT_TRUE(read.moves == game.moves) << seed;
    EXPECT_EQ(read.tags, game.tags);
    EXPECT_EQ(read.comment, game.comment);
    EXPECT_EQ(read.result, game.result);
  }
}

TEST(Pgn, DamageNeverReachesTheNextGame) {
  constexpr std::string_view kLetters = "{}()[];\"\\%$*-.\n\r 01e4NO\xc2";
  Random random(1, "damage");
  const std::string whole = ToPgn(RandomGame(random));
  for (int trial = 0; trial < 1000; ++trial) {
    std::string text = whole.substr(0, 1 + random.Below(whole.size()));
    for (int i = 0; i < 4; ++i)
      text[random.Below(text.size())] = kLetters[random.Below(kLetters.size())];
    const auto detail = static_cast<PgnDetail>(trial % 2);
    ASSERT_EQ(Outlines(text + "\n\n[Event \"\"]\n\n1. c4 1-0", detail).back(), "1 c2c4") << text;
  }
}

constexpr std::string_view kPythonOutlines = R"py(
import gzip, logging, sys, chess.pgn
logging.disable()
def outline(node):
    text = ""
    while node.variations:
        main, *others = node.variations
        text += " " + name(main) + "".join(f" ( {name(v)}{outline(v)} )" for v in others)
        node = main
    return text
def name(node):
    move = node.move
    if move.uci() in ("e1g1", "e1c1", "e8g8", "e8c8"):
        return node.parent.board().uci(move, chess960=True)
    return move.uci()
for path in sys.argv[1:]:
    with (gzip.open if path.endswith(".gz") else open)(path, "rt", encoding="utf-8") as file:
        while (game := chess.pgn.read_game(file)) is not None:
            result = {"1-0": "1", "0-1": "-1", "1/2-1/2": "0"}.get(game.headers["Result"], "*")
            if game.board().uci_variant != "chess":
                print("variant")
            else:
                print("illegal move" if game.errors else result + outline(game))
    print("end of", path)
)py";

TEST(Pgn, AgreesWithPythonChess) {
  const TempDir dir;
  SKIP_UNLESS(HavePython("chess"), "python-chess");
  std::string written;
  for (int seed = 0; seed < 10; ++seed) written += ToPgn(RandomGame(Random(seed, "pgn")));
  WriteFile(dir / "written.pgn", written);
  Texts paths = {dir / "written.pgn"};
  if (HaveData() || InCi()) {
    for (const auto& file :
         std::filesystem::recursive_directory_iterator(DataPath("games/parser"))) {
      if (file.path().extension() == ".pgn") paths.push_back(file.path());
    }
    ASSERT_EQ(paths.size(), 1 + 37);
    paths.push_back(DataPath("games/tcec-raw-sample.pgn.gz"));
  }
  std::string command = "python3 outlines.py";
  std::string ours;
  for (const std::string& path : paths) {
    command += " '" + path + "'";
    Input input(path);
    for (const std::string& game : Outlines(input, PgnDetail::kEverything, false))
      ours += game + '\n';
    ours += "end of " + path + '\n';
  }
  WriteFile(dir / "outlines.py", kPythonOutlines);
  EXPECT_EQ(ours, ShellOk(dir, command).out);
}

}  // namespace
}  // namespace hone::chess
