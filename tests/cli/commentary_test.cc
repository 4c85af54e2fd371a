#include <fmt/format.h>

#include <filesystem>
#include <protozero/pbf_writer.hpp>

#include "support/commands.h"
#include "support/kill_and_resume.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

constexpr std::string_view kGames = R"([Event "First"]
[Result "1-0"]

{On no move} 1. e4 {[%clk 0:05:00] White takes the centre.} e5 $1 {Black does the same.}
(1... c5 {This is the sharp reply.} 2. -- {Suppose White could pass.}) 2. Nf3 {[%eval 0.3]} 1-0

[Event "Broken"]

1. e4 {Never learned at all.} Ke3 *

[Event "From a position"]
[FEN "4k3/8/8/8/8/8/4P3/4K3 b - - 0 40"]

40... Kd7 {The king heads for the pawn.} 41. e4 {See www.example.org for the rest} *
)";

class CommentaryTest : public ::testing::Test {
 protected:
  void SetUp() override {
    SKIP_UNLESS(std::filesystem::exists("/usr/share/dict/american-english"), "wamerican");
    WriteFile(dir_ / "games.pgn", kGames);
  }

  Outcome Ok(const std::string& command) { return ShellOk(dir_, command); }
  std::string Read(std::string_view name) { return ReadFile(dir_ / name); }

  void Init(const std::string& vocabulary) {
    Ok("nnet-init --kind=policy --blocks=1 --channels=16 --value-width=4 tower && "
       "nnet-init --kind=commentary --tower=tower --layers=1 --width=32 --heads=2 "
       "--feed-forward=64 --max-length=12 --vocabulary=" +
       vocabulary + " 0");
  }
  void PrepareAndInit() {
    Ok("commentary-prepare --validation-fraction=0 --vocabulary-type=bpe games.pgn data");
    Init("data");
  }

  TempDir dir_;
};

constexpr const char* kTrain = "nnet-train --use-gpu=no --batch-size=5 ";
constexpr const char* kGenerate = "commentary-generate --use-gpu=no ";

TEST_F(CommentaryTest, PrepareCountsAndReadsItsOwnOutput) {
  const Outcome outcome =
      Ok("commentary-prepare --examples-per-chunk=2 --print-args=false - a <games.pgn");
  for (const auto& [key, count] : {std::pair("games", 2),
                                   {"skipped-games", 1},
                                   {"examples", 5},
                                   {"dropped-machine", 1},
                                   {"dropped-link", 1},
                                   {"dropped-on-no-move", 1}}) {
    EXPECT_EQ(outcome.Value(key), count) << key;
  }
  EXPECT_TRUE(outcome.Logged("line 9: illegal move"));
  EXPECT_FALSE(outcome.Logged(".cc(")) << "SentencePiece's own log";
  Ok("commentary-prepare --examples-per-chunk=2 --num-threads=1 a b && diff -r a b");
  Ok("test -s a/Training/000000003.chunk -a -s a/tokenizer.model");
  EXPECT_EQ(Ok("commentary-prepare - c <a/Training/000000001.chunk").Value("examples"), 2);
}

TEST_F(CommentaryTest, PrepareTakesAFolderOfGames) {
  Ok("mkdir in && cp games.pgn in/A.PGN && gzip <games.pgn >in/b.pgn.gz && "
     "cp games.pgn in/._b.pgn && cp games.pgn in/notes.txt");
  EXPECT_EQ(Ok("commentary-prepare in a").Value("examples"), 10);
  Ok("commentary-prepare in/A.PGN in/b.pgn.gz b && diff -r a b");
}

TEST_F(CommentaryTest, PrepareHoldsOutWholeGames) {
  std::string games;
  for (const char* annotator : {"one", "other"}) {
    for (char white = 'a'; white <= 'h'; ++white) {
      for (char black = 'a'; black <= 'h'; ++black) {
        games += fmt::format("[Annotator \"{0}\"]\n\n{1}3 {{the {0} move}} {2}6 {{a reply}} *\n\n",
                             annotator, white, black);
      }
    }
  }
  WriteFile(dir_ / "twice.pgn", games);
  for (int seed = 0; seed < 4; ++seed) {
    const auto held_out = static_cast<int>(
        Ok(fmt::format("commentary-prepare --validation-fraction=0.25 --seed={0} twice.pgn {0}",
                       seed))
            .Value("validation-examples"));
    EXPECT_EQ(held_out % 4, 0);
    EXPECT_NEAR(held_out, 64, 40);
  }
}

TEST_F(CommentaryTest, HeldOutChunksStayHeldOutHoweverTheyAreNamed) {
  Ok("commentary-prepare --validation-fraction=0 --examples-per-chunk=2 games.pgn data && "
     "mkdir data/Validation && mv data/Training/*3.chunk data/Validation");
  Init("data");
  for (const std::string names : {"data/Training data/Validation/", "data/*/*.chunk"}) {
    const Outcome trained = Ok(kTrain + ("--steps=1 0 " + names + " out"));
    EXPECT_TRUE(trained.Logged("4 comments for training, and 1 of 1")) << trained.err;
    const std::string prepare = "commentary-prepare --overwrite --validation-fraction=0 ";
    EXPECT_EQ(Ok(prepare + names + " again").Value("validation-examples"), 1);
  }
  EXPECT_TRUE(Ok(std::string(kTrain) +
                 "--steps=1 --validation-data=./data/Training/000000001.chunk 0 data out")
                  .Logged("2 comments for training, and 2 of 2"));
}

TEST_F(CommentaryTest, PrepareKeepsTheMainLineOfAGameWithAFaultyVariation) {
  WriteFile(dir_ / "slip.pgn", "1. e4 {A good start} e5 (1... Ke7) 2. Nf3 {A good move} ½-½\n");
  const Outcome outcome = Ok("commentary-prepare slip.pgn data");
  EXPECT_EQ(outcome.Value("examples"), 2);
  EXPECT_EQ(outcome.Value("main-line-only-games"), 1);
  EXPECT_TRUE(outcome.Logged("line 1: illegal move"));
}

TEST_F(CommentaryTest, PrepareDestroysNothing) {
  Ok("commentary-prepare --examples-per-chunk=1 games.pgn data && cp -r data copy");
  ShellFails(dir_, "commentary-prepare games.pgn data", 255, "--overwrite");
  ShellFails(dir_, "commentary-prepare --overwrite data data", 255, "holds an input");
  ShellFails(dir_, "commentary-prepare --overwrite data games.pgn", 255, "found a file");
  ShellFails(dir_, "commentary-prepare --overwrite 'cat games.pgn; false |' data", 255, "false");
  ShellFails(dir_, "commentary-prepare --overwrite --word-list=absent games.pgn data", 255,
             "absent");
  ShellFails(dir_, "echo '1. e4 {[%eval 1]} *' | commentary-prepare - new", 255,
             "dropped-machine 1");
  ShellFails(dir_, "head -c 99 data/Training/*1.chunk | commentary-prepare - new", 255, "input");
  Ok("diff -r data copy && test ! -e new");
  EXPECT_EQ(Ok("commentary-prepare --overwrite games.pgn data >report && ls data/Training").out,
            "000000001.chunk\n");
  ShellFails(dir_, "touch data/notes && commentary-prepare --overwrite games.pgn data", 255,
             "notes");
}

TEST_F(CommentaryTest, MemorisesAndNeedsOnlyItsOwnFile) {
  PrepareAndInit();
  Ok("cp -r data same && " + std::string(kTrain) +
     "--steps=400 --learning-rate=0.01 --dropout=0 --log-dir=log --validation-data=same 0 data 1");
  for (const char* tag : {"loss/commentary loss", "parameters/commentary learning rate"}) {
    EXPECT_NE(Read("log/scalars.jsonl").find(tag), std::string::npos) << tag;
  }
  const Outcome scored = Ok("nnet-evaluate --use-gpu=no --batch-size=2 1 data");
  EXPECT_EQ(scored.Value("examples"), 5);
  EXPECT_EQ(scored.Value("accuracy"), 1);
  EXPECT_EQ(Ok("model-info 1").Value("architecture.tower.channels"), 16);
  Ok("model-average 1 1 final && rm -r tower data same");

  Ok(std::string(kGenerate) + "--batch-size=4 final games.pgn out.pgn");
  for (const char* text :
       {"{On no move}", "e5 $1", "{[%clk 0:05:00] White takes the centre. White takes the centre.}",
        "{Suppose White could pass. Suppose White could pass.}",
        "1. e4 {Never learned at all.} Ke3 *",
        "{The king heads for the pawn. The king heads for the pawn.}"}) {
    EXPECT_NE(Read("out.pgn").find(text), std::string::npos) << text << " in\n" << Read("out.pgn");
  }
  const std::string main_line =
      Ok(std::string(kGenerate) + "--variations=false final - - <games.pgn").out;
  EXPECT_NE(main_line.find("{Suppose White could pass.}"), std::string::npos);
  EXPECT_EQ(Ok(std::string(kGenerate) + "--moves='1. e4 c7c5' final").out,
            "This is the sharp reply.\n");
  EXPECT_EQ(
      Ok(std::string(kGenerate) + "--fen='4k3/8/8/8/8/8/4P3/4K3 b - -' --moves=Kd7 final").out,
      "The king heads for the pawn.\n");
}

TEST_F(CommentaryTest, RefusesWhatItCannotUse) {
  PrepareAndInit();
  ShellFails(dir_, "nnet-init --kind=commentary --tower=tower new", 1, "--vocabulary");
  ShellFails(dir_, "nnet-init --kind=commentary --tower=0 --vocabulary=data new", 255, "a policy");
  ShellFails(dir_, "nnet-init --kind=commentary --tower=tower --vocabulary=games.pgn new", 255,
             "expected a SentencePiece model");
  ShellFails(dir_, "nnet-init --kind=commentary --tower=tower --vocabulary=data tower", 255,
             "input");
  ShellFails(dir_, "nnet-train 0 games.pgn new", 255, "commentary-prepare makes chunks");
  ShellFails(dir_, "commentary-generate tower games.pgn new", 255, "expected a commentary model");
  ShellFails(dir_, "commentary-generate --overwrite 0 games.pgn games.pgn", 255, "input");
  ShellFails(dir_, "commentary-generate 0 games.pgn tower", 255, "--overwrite");
  ShellFails(dir_, "commentary-generate --moves='e4 e4' 0", 1, "illegal move");
  ShellFails(dir_,
             "nnet-init --kind=policy --blocks=1 --channels=16 --value-width=4 --seed=1 other && "
             "nnet-init --kind=commentary --tower=other --layers=1 --width=32 --heads=2 "
             "--feed-forward=64 --max-length=12 --vocabulary=data 1 && model-average 0 1 new",
             255, "tower\" cannot be averaged");
  Ok("test ! -e new");
}

TEST_F(CommentaryTest, EndsAlikeWhateverTheCacheAndHoweverItIsKilled) {
  PrepareAndInit();
  const std::string train = "nnet-train --use-gpu=no --batch-size=3 --steps=500 ";
  const Outcome calm = Ok(train + "0 data calm");
  EXPECT_TRUE(calm.Logged("The tower ran on 7 positions")) << calm.err;
  Ok(train + "--tower-cache=0 0 data uncached");
  EXPECT_TRUE(Read("uncached") == Read("calm"));

  const Kills kills = KillAndResume(
      dir_, train + "--tower-cache=12K --checkpoint-dir=saved --checkpoint-interval=13 0 data out",
      "saved", 9, 1);
  EXPECT_GE(kills.total, 3);
  EXPECT_TRUE(kills.last.Logged("Resuming at step"));
  EXPECT_TRUE(Read("out") == Read("calm"));
  EXPECT_EQ(kills.last.Value("train-loss"), calm.Value("train-loss"));
  ShellFails(dir_, train + "--checkpoint-dir=saved --dropout=0.1 0 data out", 255, "dropout");
}

// A SentencePiece model whose pieces would end a comment, or spoil the file.
std::string UnrulyVocabulary() {
  enum { kPieces = 1, kText = 1, kType = 3, kNormal = 1, kUnknown = 2, kControl = 3 };
  const std::pair<std::string_view, int> pieces[] = {
      {"<pad>", kControl}, {"<s>", kControl},     {"</s>", kControl},
      {"<unk>", kUnknown}, {"} 1-0 ", kNormal},   {"{", kNormal},
      {"\n%", kNormal},    {"\xff", kNormal},     {"\n\n[Event \"x\"]\n", kNormal},
      {"\r\x1b", kNormal}, {"\xe2\x99", kNormal}, {"[%eval 9]", kNormal}};
  std::string bytes;
  protozero::pbf_writer model(bytes);
  for (const auto& [text, type] : pieces) {
    protozero::pbf_writer piece(model, kPieces);
    piece.add_string(kText, text.data(), text.size());
    piece.add_enum(kType, type);
  }
  return bytes;
}

constexpr std::string_view kSameGames = R"py(
import chess.pgn

def games(name, encoding):
    with open(name, encoding=encoding) as file:
        return list(iter(lambda: chess.pgn.read_game(file), None))

def compare(old, new):
    assert (old.move, old.nags, old.eval()) == (new.move, new.nags, new.eval())
    assert " ".join(new.comments).startswith(" ".join(old.comments))
    for pair in zip(old.variations, new.variations, strict=True):
        compare(*pair)

for old, new in zip(games("in.pgn", "latin-1"), games("out.pgn", "utf-8"), strict=True):
    assert old.headers == new.headers and len(old.errors) == len(new.errors)
    compare(old, new)
)py";

TEST_F(CommentaryTest, NoTextBreaksOutOfItsComment) {
  WriteFile(dir_ / "unruly", UnrulyVocabulary());
  Init("unruly");
  std::string games;
  for (int copy = 0; copy < 3; ++copy) games += std::string(kGames) + "\n";
  WriteFile(dir_ / "in.pgn",
            games + "[White \"R\xe9ti\"]\n\n1. Nf3 {R\xe9ti's move} d5 {50\n % sure} 2. c4 *\n");
  const std::string generate = std::string(kGenerate) + "--top-p=1 --temperature=100 ";
  Ok(generate + "0 in.pgn out.pgn");
  const std::string out = Read("out.pgn");
  for (const char* text : {") 1-0", "(Event", "(%eval 9)", " %"}) {
    EXPECT_NE(out.find(text), std::string::npos) << text;
  }
  for (const char* text : {"\n%", "\r", "\x1b", "\xff"}) {
    EXPECT_EQ(out.find(text), std::string::npos) << text;
  }
  EXPECT_EQ(Ok(generate + "--batch-size=3 0 in.pgn -").out, out);
  EXPECT_NE(Ok(generate + "--seed=1 0 in.pgn -").out, out);

  SKIP_UNLESS(HavePython("chess"), "python-chess");
  WriteFile(dir_ / "check.py", kSameGames);
  Ok("python3 check.py");
}

TEST_F(CommentaryTest, GenerateKeepsTheRemarksBetweenGames) {
  PrepareAndInit();
  const std::string games =
      "%one\n; two\n[Event \"A\"]\n\n1. e4 *\n\n; three\n%four\n"
      "[Event \"B\"]\n\n1. d4 *\n; five\n%six\n";
  WriteFile(dir_ / "remarks.pgn", games);
  EXPECT_EQ(Ok(std::string(kGenerate) + "0 remarks.pgn - | grep -E '^([%;]|.Event)'").out,
            "%one\n; two\n[Event \"A\"]\n; three\n%four\n[Event \"B\"]\n; five\n%six\n");
}

TEST_F(CommentaryTest, TheRecipeRunsEveryStage) {
  SKIP_UNLESS(HavePython("chess"), "python-chess");
  // The tests run in the root of the repository.
  const std::string run = std::filesystem::absolute("egs/commentary/run.sh").string() +
                          " --train-option=--use-gpu=no --steps=4 ";
  WriteFile(dir_ / "plain.pgn",
            "1. e4 d5 2. exd5 Qxd5 1-0\n\n1. e4 f6 2. Qh5+ g6 0-1\n\n1. d4 d5 1-0\n");
  const Outcome facts = Ok(run +
                           "--games=plain.pgn --facts=2 --judged-games=1 --tower-steps=2 "
                           "--tower-option=--use-gpu=no --dir=facts");
  EXPECT_EQ(facts.Value("moves"), 4);
  EXPECT_NE(
      Read("facts/facts.pgn").find("2. Qh5+ { [%eval 0.75] The queen moves to h5 with check. }"),
      std::string::npos);

  const Outcome real = Ok(run + "--data=games.pgn --tower=facts/tower.safetensors --dir=real");
  EXPECT_EQ(real.Value("examples"), 5);
  EXPECT_NE(Read("real/annotated.pgn").find("[Event \"From a position\"]"), std::string::npos);
}

}  // namespace
}  // namespace hone::testing
