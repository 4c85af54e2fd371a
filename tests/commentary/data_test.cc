#include <algorithm>
#include <cstring>

#include "base/random.h"
#include "base/text.h"
#include "base/threads.h"
#include "chess/san.h"
#include "commentary/cleaning.h"
#include "commentary/corpus.h"
#include "commentary/plain_text.h"
#include "commentary/tokens.h"
#include "commentary/tower_cache.h"
#include "games/chunk_format.h"
#include "games/planes.h"
#include "io/input.h"
#include "io/tf_example.h"
#include "io/tfrecord.h"
#include "support/devices.h"
#include "support/testing.h"

namespace hone::commentary {
namespace {

using testing::TempDir;

bool Same(const MovePlanes& a, const MovePlanes& b) { return std::memcmp(&a, &b, sizeof a) == 0; }

std::vector<MovePlanes> PlanesOf(const std::string& movetext, bool with_variations = true) {
  chess::PgnGame game;
  EXPECT_FALSE(chess::ParsePgn({{}, movetext}, chess::PgnDetail::kEverything, game));
  std::vector<MovePlanes> moves;
  ForEachMove(game, with_variations,
              [&](chess::PgnMove&, const MovePlanes& planes) { moves.push_back(planes); });
  return moves;
}

MovePlanes LastOf(std::string_view moves) {
  games::History history;
  MovePlanes last = {};
  for (const std::string_view san : Split(moves)) {
    last.before = history.planes();
    history.Play(chess::ParseSan(history.position(), san).move);
    last.black_to_move = ~last.black_to_move;
  }
  last.after = history.planes();
  return last;
}

TEST(PlainText, ReadsWhatIsNotUtf8AsWindows1252) {
  EXPECT_EQ(ToUtf8("R\xe9ti \x93\xbd\x94 Réti ♘"), "Réti “½” Réti ♘");
  EXPECT_EQ(ToUtf8("\xc0\xbd \xed\xa0\x80 \xe2\x99"), "À½ í\u00a0€ â™");
  EXPECT_EQ(ToPlainLine(" a\r\n\tb\u2028c\u0085\x7f d\xa0"), "a b c d");
  EXPECT_EQ(ToSafeComment("a}\n% {b\n[%eval 9]"), "a) % (b (%eval 9)");
}

TEST(PlainText, MakesAnyBytesSafe) {
  Random random(1, "bytes");
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(random.Below(12), 0);
    for (char& byte : bytes) byte = static_cast<char>(random.Below(256));
    const std::string safe = ToSafeComment(bytes);
    ASSERT_EQ(ToUtf8(safe), safe);
    ASSERT_EQ(safe.find_first_of("{}[]\x7f"), std::string::npos);
    ASSERT_TRUE(std::ranges::all_of(safe, [](uint8_t byte) { return byte >= ' '; }));
  }
}

TEST(Cleaner, AppliesEachRule) {
  const TempDir dir;
  testing::WriteFile(dir / "words", "good\r\nmove\nthis\ngame\nis\nTal\nKeres\nb\nvery\n");
  const Cleaner cleaner({dir / "words", 60});
  const std::pair<std::string, std::string> kept[] = {
      {"  Good\r\n move ", "Good move"},
      {"[%clk 0:05:00] A good[%eval 0.3]move [%csl Ge4", "A good move"},
      {"(\"+- 12. good move\")", "good move"},
      {"(good) move (very)", "(good) move (very)"},
      {"accurate this game is", "accurate this game is"},
      {"R\xe9ti: good move", "Réti: good move"}};
  for (auto [comment, expected] : kept) {
    for (int pass = 0; pass < 2; ++pass) {
      EXPECT_EQ(cleaner.Clean(comment), Verdict::kKept) << expected;
      EXPECT_EQ(comment, expected);
    }
  }
  const std::pair<std::string, Verdict> dropped[] = {
      {"[%eval 0.42] [%clk 0:01:00]", Verdict::kMachine},
      {"+0.15/26 28s", Verdict::kMachine},
      {"good move " + std::string(50, 'x'), Verdict::kTooLong},
      {"good move WWW.example.org", Verdict::kLink},
      {"Please rate this good move", Verdict::kRatingRequest},
      {"good", Verdict::kFewWords},
      {"Tal Keres b b", Verdict::kFewWords},
      {"good move Nf3 Nf6 c4 c5 d4", Verdict::kFewWords},
      {"good move " + std::string(33, 'x'), Verdict::kFewWords}};
  for (auto [comment, verdict] : dropped) EXPECT_EQ(cleaner.Clean(comment), verdict) << comment;
}

TEST(Cleaner, TakesAnyLanguageOnlyWhenAsked) {
  const Cleaner cleaner({"none"});
  std::string russian = "± хороший ход";
  EXPECT_EQ(cleaner.Clean(russian), Verdict::kKept);
  EXPECT_EQ(russian, "хороший ход");
  std::string signs = "+- ∞ 1-0";
  EXPECT_EQ(cleaner.Clean(signs), Verdict::kFewWords);

  const TempDir dir;
  EXPECT_FAILS(Cleaner({dir / "words"}), "--word-list=none");
  testing::WriteFile(dir / "words", "\n");
  EXPECT_FAILS(Cleaner({dir / "words"}), "expected words");
}

TEST(Vocabulary, ShrinksRepeatsItselfAndKeepsTheEndToken) {
  const std::vector<std::string> comments = {"White wins a pawn.", "Black wins a piece, café."};
  for (const auto type : {VocabularyOptions::Type::kUnigram, VocabularyOptions::Type::kBpe}) {
    const std::string bytes = TrainVocabulary(VocabularyText(comments), {type});
    EXPECT_EQ(TrainVocabulary(VocabularyText(comments), {type}), bytes);
    const Vocabulary vocabulary(bytes, "made");
    EXPECT_LT(vocabulary.size(), 200);
    const std::vector<int32_t> whole = vocabulary.Encode(comments[1], 128);
    EXPECT_EQ(whole.back(), kEndToken);
    EXPECT_EQ(vocabulary.Decode(whole), comments[1]);
    EXPECT_EQ(vocabulary.Encode(comments[1], 3), std::vector({whole[0], whole[1], kEndToken}));
    EXPECT_FAILS(TrainVocabulary(VocabularyText(comments), {type, 8}), "--vocabulary-size");
  }
  EXPECT_FAILS(Vocabulary("text", "file"), "file: expected a SentencePiece model");
}

TEST(VocabularyText, DrawsFromManyWordsWithoutLosingCountsOrCharacters) {
  constexpr int kComments = 20'000;
  VocabularyText text;
  for (int i = 0; i < 1000; ++i) text.Add(std::string(1000, 'a'));
  for (int i = 0; i < kComments; ++i) text.Add(fmt::format("often word{}", i));
  text.Add("wordé");

  const auto sum_of = [](const std::vector<std::string>& lines, std::string_view start) {
    double sum = 0;
    for (const std::string& line : lines) {
      const double count = std::stod(line.substr(line.find('\t')));
      for (const std::string_view word : Split(line)) sum += word.starts_with(start) ? count : 0;
    }
    return sum;
  };
  EXPECT_EQ(sum_of(text.Lines(2 * kComments), "word"), kComments + 1);
  const std::vector<std::string> drawn = text.Lines(2000);
  const auto is_one_word = [](const std::string& line) { return line.starts_with("word"); };
  EXPECT_NEAR(std::ranges::count_if(drawn, is_one_word), 2000, 500);
  EXPECT_EQ(sum_of(drawn, "a"), 1000);
  EXPECT_EQ(sum_of(drawn, "often"), kComments);
  EXPECT_NEAR(sum_of(drawn, "word"), kComments, 0.1 * kComments);
  EXPECT_GT(sum_of(drawn, "wordé"), 0);
}

TEST(Vocabulary, LearnsWordsThatAppearOnlyLateInALargeCorpus) {
  VocabularyText text;
  Random random(1, "words");
  const auto add = [&](const std::vector<std::string>& words) {
    for (int comment = 0; comment < 1500; ++comment) {
      std::string line = "a";
      while (line.size() < 400) line += " " + words[random.Next() % words.size()];
      text.Add(line);
    }
  };
  add({"white", "black", "wins", "loses", "pawn", "knight", "bishop"});
  add({"белые", "чёрные", "выигрывают", "теряют", "пешку", "коня", "слона"});
  const Vocabulary vocabulary(TrainVocabulary(text, {}), "made");
  EXPECT_EQ(vocabulary.Encode("белые теряют пешку", 128).size(), 4);
  EXPECT_EQ(vocabulary.Encode("white loses pawn", 128).size(), 4);
}

TEST(ForEachMove, GivesEachLineItsOwnHistory) {
  const std::string game = "1. e4 e5 (1... c5 2. Nf3 (2. -- d5) d6) 2. Nf3 *";
  const char* lines[] = {"e4",       "e4 e5",       "e4 c5",        "e4 c5 Nf3",
                         "e4 c5 --", "e4 c5 -- d5", "e4 c5 Nf3 d6", "e4 e5 Nf3"};
  const std::vector<MovePlanes> moves = PlanesOf(game);
  ASSERT_EQ(moves.size(), std::size(lines));
  for (size_t i = 0; i < moves.size(); ++i) EXPECT_TRUE(Same(moves[i], LastOf(lines[i]))) << i;
  EXPECT_EQ(PlanesOf(game, false).size(), 3);
}

Examples ReadBack(std::string chunk) {
  Input input("chunk", std::move(chunk));
  Examples examples;
  EXPECT_TRUE(HoldsChunk(input) && ReadExamples(input, examples) && input.AtEnd());
  return examples;
}

TEST(Chunk, RoundTripsAndRefusesOtherRecords) {
  const Examples written = {PlanesOf("e4 e5 *"), {"first", "ü"}};
  const Examples read = ReadBack(ToChunk(written));
  EXPECT_EQ(read.comments, written.comments);
  EXPECT_TRUE(std::ranges::equal(read.moves, written.moves, Same));

  const auto chunk = [](std::string_view record) {
    return games::CompressRecords(FrameTfRecord(record));
  };
  ExampleWriter writer;
  writer.Add("images", std::vector<int64_t>(218));
  EXPECT_FAILS(ReadBack(chunk(writer.bytes())), "expected comments");
  writer.Add("comments", std::vector<std::string>{"one"});
  EXPECT_FAILS(ReadBack(chunk(writer.bytes())), "offset 0: expected 219 numbers");
  EXPECT_FAILS(ReadBack(chunk(writer.bytes().substr(0, 100))), "damaged protocol buffer");
}

TEST(Corpus, SharesPositionsAndSizesBatchesByTheirLikelyLength) {
  Examples examples;
  const std::vector<MovePlanes> moves = PlanesOf("e4 e5 Nf3 *");
  for (int i = 0; i < 99; ++i) examples.Add(moves[i % 3], "a");
  examples.Add(moves[0], "a b a b a b a b a b a b a b a b a b a b a b a b");
  const TempDir dir;
  testing::WriteFile(dir / "chunk", ToChunk(examples));
  const Vocabulary vocabulary(TrainVocabulary(VocabularyText(examples.comments), {}), "made");
  const Corpus corpus({{dir / "chunk"}}, vocabulary, 20);
  EXPECT_EQ(corpus.positions().size(), 4);
  EXPECT_EQ(corpus.At(kTraining, 0).subject.after, corpus.At(kTraining, 1).subject.before);
  EXPECT_EQ(corpus.At(kTraining, 99).tokens.size(), 20);
  EXPECT_EQ(corpus.TokensFor(2), 40);
  EXPECT_GT(corpus.TokensFor(1000), 1000 * corpus.At(kTraining, 0).tokens.size() + 500);
  EXPECT_LT(corpus.TokensFor(1000), 5000);
}

class TowerCacheTest : public testing::DeviceTest {
 protected:
  static constexpr int kChannels = 20;

  std::string Bytes(const Matrix& encodings, int32_t place) {
    std::string bytes;
    for (int square = 0; square < games::kSquares; ++square) {
      std::string row(kChannels * SizeOf(encodings.type), 0);
      device().Download(row.data(), encodings.Rows(place * games::kSquares + square, 1).data,
                        row.size());
      bytes += row;
    }
    return bytes;
  }
};

TEST_P(TowerCacheTest, GivesTheSameBitsWhateverTheBudget) {
  const Model tower = policy::NewModel({1, kChannels, 4}, 1);
  Positions positions;
  std::vector<Subject> moves;
  for (const MovePlanes& move : PlanesOf("e4 e5 Nf3 Nc6 Bb5 a6 *")) {
    moves.push_back(positions.Add(move));
  }
  const uint64_t one_position = games::kSquares * 32 * SizeOf(device().operand_type());
  std::map<int32_t, std::string> outputs;
  std::vector<int64_t> computed;
  for (const uint64_t kept : {0, 3, 1000}) {
    TowerCache cache(device(), tower, 2, kept * one_position, positions.size());
    for (const auto& [first, second] : {std::pair(0, 1), {5, 3}, {1, 4}, {2, 5}}) {
      Subject placed[] = {moves[first], moves[second]};
      cache.Place(positions, std::array{&placed[0], &placed[1]});
      for (const auto& [move, place] :
           {std::pair(moves[first], placed[0]), {moves[second], placed[1]}}) {
        for (const auto side : {&Subject::before, &Subject::after}) {
          const std::string bytes = Bytes(cache.encodings(), place.*side);
          EXPECT_TRUE(outputs.try_emplace(move.*side, bytes).first->second == bytes) << kept;
        }
      }
    }
    computed.push_back(cache.computed());
  }
  EXPECT_EQ(computed, (std::vector<int64_t>{15, 12, 7}));
  EXPECT_NE(outputs[0], outputs[1]);

  const int piece = device().is_gpu() ? 4 : 12 * ThreadCount();
  policy::FrozenNetwork alone(device(), tower, piece);
  policy::DeviceBatch batch(device(), piece);
  batch.Send({std::vector(piece, positions[6]), {}, {}});
  EXPECT_TRUE(Bytes(alone.Encode(batch), 0) == outputs[6]);
}

ON_EVERY_DEVICE(TowerCacheTest);

}  // namespace
}  // namespace hone::commentary
