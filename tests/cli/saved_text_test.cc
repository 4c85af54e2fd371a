// Text as editors save it gives the clean file's result, or a message that names the cause.

#include <filesystem>

#include "base/text.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

constexpr const char* kFen = "8/8/1k6/8/8/8/5Q2/6K1 b - - 0 1";

struct Reader {
  std::string command;  // It reads the file `text`.
  std::string line;
};

class SavedText : public ::testing::Test {
 protected:
  SavedText() {
    ShellOk(folder_,
            "nnet-init --width=2 nnue && nnet-init --kind=policy --blocks=1 --channels=2 policy");
    WriteFile(
        folder_ / "example",
        "<Nnet3Eg> <NumIo> 1 <NnetIo> input <I1V> 1 <I1> 0 0 0 [\n 1 ]\n</NnetIo> </Nnet3Eg>");
  }

  Outcome Read(const Reader& reader, const std::string& text) const {
    WriteFile(folder_ / "text", text);
    return Shell(folder_, reader.command);
  }

  const TempDir folder_;
  const Reader fens_ = {"nnue-eval nnue text", kFen};
  const Reader positions_ = {"policy-predict --use-gpu=no policy <text", kFen};
  const Reader config_ = {"nnet-init --config=text - | model-info -", "--width=2"};
  const Reader script_ = {"egs-copy scp:text ark,t:-", "key example"};
  const Reader recipe_ = {". " +
                              ShellQuote(std::filesystem::absolute("scripts/recipe.sh").string()) +
                              "; size=1; parse_options --config=text; echo $size",
                          "--size=2"};
};

TEST_F(SavedText, MayHaveAMarkBlankLinesAndSpaces) {
  for (const Reader& reader : {fens_, positions_, config_, script_, recipe_}) {
    const Outcome clean = Read(reader, reader.line + "\n");
    ASSERT_NE(clean.out, "") << clean.err;
    const Outcome saved = Read(reader, "\xef\xbb\xbf\r\n " + reader.line + " \r\n\r\n\t");
    EXPECT_EQ(saved.status, 0) << saved.err;
    EXPECT_EQ(saved.out, clean.out) << reader.command;
  }
}

TEST_F(SavedText, ListsOfPositionsMayHaveComments) {
  for (const Reader& reader : {fens_, positions_}) {
    EXPECT_EQ(Read(reader, "# Réti\n" + reader.line).out, Read(reader, reader.line).out);
    EXPECT_TRUE(Read(reader, "# Réti\r" + reader.line).Logged("not CR")) << reader.command;
  }
}

TEST_F(SavedText, LoneCarriageReturnsAreNamed) {
  for (const Reader& reader : {fens_, positions_, config_, script_}) {
    const Outcome outcome = Read(reader, reader.line + "\r" + reader.line + "\r");
    EXPECT_NE(outcome.status, 0);
    EXPECT_TRUE(outcome.Logged("not CR")) << outcome.err;
  }
}

TEST_F(SavedText, LoneCarriageReturnsDoNotJoinTheRowsOfAMatrix) {
  const Reader archive = {"egs-copy ark:text ark,t:-", "key " + ReadFile(folder_ / "example")};
  std::string text = archive.line;
  text.insert(text.find('\n'), "\r");
  EXPECT_EQ(Read(archive, text).out, Read(archive, archive.line).out);
  std::erase(text, '\n');
  EXPECT_TRUE(Read(archive, text).Logged("not CR"));
}

TEST_F(SavedText, DecimalCommasInEvaluationsDrawAWarning) {
  const Reader games = {"binpack-convert --overwrite --from=pgn text out.binpack", ""};
  for (const std::string comment : {"[%eval 0,25]", "-0,25/12 1s", "d=9, wv=0,25, n=1"}) {
    const Outcome outcome = Read(games, "1. e4 {" + comment + "} e5 {-M9/20} 2. d4 1-0\n");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_TRUE(outcome.Logged("decimal point")) << outcome.err;
  }
  EXPECT_FALSE(Read(games, "1. e4 {[%eval 0.25,20]} e5 {wv=0, d=9} 1-0\n").Logged("decimal point"));
}

TEST_F(SavedText, Utf16IsNamed) {
  const Reader words = {"commentary-prepare --word-list=text /dev/null out", "pawn"};
  for (const Reader& reader : {fens_, positions_, config_, script_, recipe_, words}) {
    std::string wide = "\xff\xfe";
    for (const char letter : reader.line + "\r\n") wide += {letter, '\0'};
    const Outcome outcome = Read(reader, wide);
    EXPECT_NE(outcome.status, 0);
    EXPECT_TRUE(outcome.Logged("UTF-16")) << outcome.err;
  }
}

TEST_F(SavedText, AConfigFileWrittenForAShellDrawsAWarning) {
  const Reader reader = {"nnue-export --config=text --help", ""};
  const char* warning = "one option a line";
  EXPECT_TRUE(Read(reader, "--description='My net'").Logged(warning));
  EXPECT_TRUE(Read(reader, "--description=mine --seed=2").Logged(warning));
  EXPECT_FALSE(Read(reader, "--description=It's 'mine' -- all --mine").Logged(warning));
}

}  // namespace
}  // namespace hone::testing
