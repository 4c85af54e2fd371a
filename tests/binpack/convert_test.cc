#include "binpack/convert.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/error.h"
#include "base/log.h"
#include "base/threads.h"
#include "binpack/file_filter.h"
#include "binpack/fixed_records.h"
#include "binpack/split.h"
#include "binpack/statistics.h"
#include "binpack/text_records.h"
#include "binpack/training_data.h"
#include "chess/moves.h"
#include "chess/notation.h"
#include "support/random_games.h"
#include "support/testing.h"

namespace hone::binpack {
namespace {

using namespace hone::testing;
using namespace std::string_literals;
using Entries = std::vector<Entry>;
using Positions = std::vector<TrainingPosition>;

const std::string kStart(chess::kStartFen);

ScoreModel Model() {
  return {400, [](double score) { return std::clamp(0.5 + score / 1600, 0.0, 1.0); }};
}

Positions AsPositions(const Entries& entries) {
  Positions positions(entries.size());
  std::ranges::transform(entries, positions.begin(), ToTrainingPosition);
  return positions;
}

Positions Evaluated(const std::string& path, FilterPreset preset) {
  EvaluationDataOptions options;
  options.selection.filter.preset = preset;
  Positions all;
  ReadEveryPosition({path}, options, Model(), [&](std::span<const TrainingPosition> more) {
    all.insert(all.end(), more.begin(), more.end());
  });
  return all;
}

class Formats : public ::testing::Test {
 protected:
  Formats() { SetVerbosity(-1); }
  ~Formats() override {
    SetVerbosity(0);
    SetThreadCount(AvailableCores());
  }

  // Both names are in the test's folder. Returns the path of the output.
  std::string Run(const std::string& from, const std::string& to) {
    std::remove((dir_ / to).c_str());  // Replacing a file would wait for the disk.
    Output output(dir_ / to, IfExists::kFail);
    summary_ = Convert(dir_ / from, options_.Target(to), options_, output);
    output.Commit();
    return dir_ / to;
  }

  std::string Make(const Entries& entries, const std::string& name) {
    WriteBinpack(dir_ / "source.binpack", entries);
    return Run("source.binpack", name);
  }

  Entries Parse(const std::string& name, const std::string& bytes) {
    WriteFile(dir_ / name, bytes);
    return ReadBinpack(Run(name, "parsed.binpack"));
  }

  std::array<std::string, 2> SplitInTwo(const std::string& name, int64_t positions) {
    std::vector<std::unique_ptr<Output>> parts;
    for (const std::string prefix : {"first-", "second-"})
      parts.push_back(std::make_unique<Output>(dir_ / (prefix + name), IfExists::kFail));
    SplitOptions options;
    options.positions = {positions};
    first_part_ = SplitFile(dir_ / name, options, 0, parts)[0];
    for (const auto& part : parts) part->Commit();
    return {ReadFile(parts[0]->name()), ReadFile(parts[1]->name())};
  }

  const TempDir dir_;
  SplitPart first_part_;
  ConvertOptions options_;
  ConvertSummary summary_;
};

TEST_F(Formats, RoundTripsGiveTheSameBytesAtAnyThreadCount) {
  // Gaps break chains, so that runs of every length meet the ends of blocks.
  Entries entries = RandomGames(900, 1);
  Random random(1, "gaps");
  std::erase_if(entries, [&](const Entry&) { return random.Uniform() < 0.05; });
  for (Entry& entry : entries)
    entry.score = static_cast<int16_t>(random.Next() >> random.Below(64));
  WriteBinpack(dir_ / "whole.binpack", entries);
  WriteBinpack(dir_ / "chunks.binpack", entries, 5000);
  for (const std::string name : {"a.plain", "a.bin", "a.viriformat", "a.binpack"}) {
    SetThreadCount(1);
    const std::string alone = ReadFile(Run("whole.binpack", name));
    SetThreadCount(4);
    EXPECT_TRUE(ReadFile(Run("chunks.binpack", name)) == alone) << name;
    EXPECT_TRUE(ReadFile(Run(name, "back.binpack")) == ReadFile(dir_ / "whole.binpack")) << name;
  }
}

TEST_F(Formats, TheLongestChainSurvivesAndALongerOneIsRefused) {
  Entries entries;
  chess::Position position = chess::Position::Start();
  for (int ply = 0; ply < 65'536; ++ply) {
    const char* const moves[] = {"g1f3", "g8f6", "f3g1", "f6g8"};
    entries.push_back({position, *chess::ParseUci(position, moves[ply % 4]), 7, 0, ply});
    position.Play(entries.back().move);
    position.set_fifty_move_counter(0);
  }
  Make(entries, "long.viriformat");
  SetThreadCount(3);
  EXPECT_TRUE(ReadFile(Run("long.viriformat", "back.binpack")) ==
              ReadFile(dir_ / "source.binpack"));
  std::string longer = ReadFile(dir_ / "long.viriformat");
  longer.insert(32, longer.substr(32, 16));
  EXPECT_FAILS(Parse("longer.viriformat", longer), "at the start of a chain, found 65536");
}

TEST_F(Formats, BulletKeepsWhatTheMoverSees) {
  Entries entries = RandomGames(30, 2);
  entries[3].score = entries[4].score = kSkippedScore;
  entries[5].score = INT16_MIN;
  const std::string binary = ReadFile(Make(entries, "a.bulletformat"));
  EXPECT_EQ(summary_.skipped, 2);
  EXPECT_EQ(summary_.lowest_score, 1);
  Make(entries, "a.txt");
  EXPECT_TRUE(ReadFile(Run("a.txt", "b.bulletformat")) == binary);
  entries.erase(entries.begin() + 3, entries.begin() + 6);
  for (const std::string name : {"b.binpack", "b.bin", "b.plain", "b.txt"}) {
    Run("a.bulletformat", name);
    EXPECT_TRUE(AsPositions(ReadBinpack(Run(name, "c.binpack"))) == AsPositions(entries)) << name;
  }
  EXPECT_FAILS(Run("a.bulletformat", "a.viriformat"), "needs a move");
  EXPECT_FAILS(Run("b.bin", "a.viriformat"), "found none");
}

TEST_F(Formats, ViriformatIsLaidOutAsPublished) {
  const std::string fen = "r3k3/1P6/8/8/4p3/8/3P4/4K2R w Kq - 3 20";
  std::string plain;
  chess::Position position = chess::ParseFen(fen).position;
  int ply = 38;
  for (const char* move : {"d2d4", "e4d3", "e1g1", "e8d7", "b7a8n"}) {
    plain += fmt::format("fen {}\nmove {}\nscore 1\nply {}\nresult {}\ne\n",
                         chess::ToFen(position, ply / 2 + 1), move, ply, ply % 2 == 0 ? -1 : 1);
    position.Play(*chess::ParseUci(position, move));
    ++ply;
  }
  WriteFile(dir_ / "a.plain", plain);
  const std::string board = "\x90\x08\x00\x10\x00\x00\x02\x11\x65\x80\xe0\x0d"s +
                            std::string(12, '\0') + "\x40\x03\x14\x00\x00\x00\x00\x00"s;
  const std::string moves =
      "\xcb\x06\x01\x00\xdc\x44\xff\xff\xc4\x81\x01\x00\xfc\x0c\xff\xff\x31\xce\x01\x00\0\0\0\0"s;
  EXPECT_EQ(ReadFile(Run("a.plain", "a.viriformat")), board + moves);
  EXPECT_EQ(ReadFile(Run("a.viriformat", "b.plain")), plain);
}

TEST_F(Formats, Chess960LosesItsRightsAndCastlings) {
  // A king on b1 castles with the rook on a1, between moves of the black king on h8.
  const std::string board =
      "\x03\0\0\0\0\0\0\x80\x56\x0d"s + std::string(14, '\0') + "\xc0\x00\x01\x00\x00\x00\x02\x00"s;
  const Entries entries =
      Parse("a.viriformat", board + "\xff\x0d\5\0\x01\x80\6\0\xf7\x0f\7\0\0\0\0\0"s);
  ASSERT_EQ(entries.size(), 2);
  EXPECT_EQ(summary_.left_out.chess960_castlings, 1);
  EXPECT_EQ(chess::ToFen(entries[0].position), "7k/8/8/8/8/8/8/RK6 b - - 0 1");
  EXPECT_EQ(chess::ToFen(entries[1].position), "8/7k/8/8/8/8/8/2KR4 b - - 2 1");
  EXPECT_EQ(entries[1].score, -7);
  EXPECT_EQ(entries[1].result, -1);

  // Splitting loses neither.
  const std::string game = ReadFile(dir_ / "a.viriformat");
  WriteFile(dir_ / "two.vf", game + game);
  EXPECT_EQ(SplitInTwo("two.vf", 3), (std::array{game, game}));
}

TEST_F(Formats, PgnScoresBelongToThePositionThatWasSearched) {
  options_.pawn_units = 100;
  const Entries entries = Parse("a.pgn",
                                "[Result \"0-1\"]\n\n1. f3 {book} e5 {+0.50/9 1s} 2. g4 "
                                "Qh4# {+M1/2} 0-1\n\n"
                                "[Result \"1-0\"]\n\n1. e4 {[%eval 0.3]} e5 {[%eval 0.4]} "
                                "2. Nf3 {[%eval 0.2]} 1-0\n\n"
                                "[Result \"1-0\"]\n\n1. e4 e5 1-0\n\n"
                                "[Result \"1-0\"]\n\n1. e5 {+0.1/1} 1-0\n\n"
                                "[Result \"*\"]\n\n1. e4 {+0.1/1} *\n");
  std::string found;
  for (const Entry& entry : entries) {
    found += fmt::format("{} {} {} {}, ", entry.ply, chess::ToUci(entry.move), entry.score,
                         int{entry.result});
  }
  EXPECT_EQ(found, "1 e7e5 50 1, 2 g2g4 32002 -1, 3 d8h4 32000 1, 1 e7e5 -30 -1, 2 g1f3 40 1, ");
  EXPECT_EQ(summary_.left_out.games.size(), 3);
}

TEST_F(Formats, TextIsReadAsPeopleSaveIt) {
  const Entries plain =
      Parse("a.plain", "fen " + kStart + "\nmove e2e4\nscore 12\nply 0\nresult 1\ne\n");
  EXPECT_TRUE(
      Parse("b.plain", "\xef\xbb\xbf# games\r\n\r\nresult\t+1 \r\nmove  E2E4\r\ndepth 9\r\n" +
                           " ply 0\r\nscore 12\r\nfen "s + kStart + "\r\ne") == plain);
  const Entries bullet = Parse("a.txt", kStart + " | 12 | 1.0\n");
  EXPECT_TRUE(AsPositions(bullet) == AsPositions(plain));
  for (const char* tail : {"|+12|1\r\n\r\n", " | 12 | [1.0]", "\t|\t12\t|\t1-0 \n"})
    EXPECT_TRUE(Parse("b.txt", kStart + tail) == bullet) << tail;
  EXPECT_EQ(Parse("c.txt", "rk5r/8/8/8/8/8/8/RK5R b HAha - 0 9 | 5 | 0.0")[0].score, -5);
}

// Nothing if the text is refused.
std::optional<Entry> FirstEntry(Format format, const std::string& text) {
  try {
    Entry entry;
    if (TextDecoder(format, text, "text", 1).Next(entry)) return entry;
  } catch (const Error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

// A space in front keeps an entry from the scanner.
TEST(Text, IsScannedAsItWouldBeParsed) {
  constexpr std::string_view kLetters = "0123456789-+. \r\n|/wbKQkqPpae\x80";
  Random random(1, "changes");
  int accepted = 0;
  const Entries entries = RandomGames(60, 5);
  for (const Entry& entry : entries) {
    for (const Format format : {Format::kPlain, Format::kBulletText}) {
      std::array<uint8_t, kTextEntryRoom> room;
      const auto encode = format == Format::kPlain ? EncodePlain : EncodeBulletText;
      std::string text(room.data(), encode({&entry, 1}, room.data()));
      text.replace(random.Below(text.size()), random.Below(2), random.Below(2),
                   kLetters[random.Below(kLetters.size())]);
      text.append(kTextEntryRoom, '\n');
      const std::optional<Entry> scanned = FirstEntry(format, text);
      ASSERT_TRUE(scanned == FirstEntry(format, " " + text)) << text;
      accepted += static_cast<int>(scanned.has_value());
    }
  }
  EXPECT_GT(accepted, std::ssize(entries) / 2);
}

TEST_F(Formats, BadTextIsNamedByItsLine) {
  const std::string good = ReadFile(Make(RandomGames(80, 3), "good.plain"));
  const auto lines = std::ranges::count(good, '\n');
  const auto expect = [&](const std::string& rest, int line, const std::string& message) {
    EXPECT_FAILS(Parse("a.plain", good + "fen " + kStart + "\n" + rest + good),
                 fmt::format("a.plain, line {}: expected {}", lines + line, message));
  };
  SetThreadCount(3);
  expect("move e2e5\nscore 0\nply 0\nresult 0\ne\n", 2, "a legal move");
  expect("move e2e4\nscore 40000\nply 0\nresult 0\ne\n", 3, "a whole score from -32768");
  expect("move e2e4\nply 0\nresult 0\ne\n", 5, "a line 'score'");
  expect("move e2e4\nscore 0\nply 0\nresult 0\n", 6, "a line 'e', found a second 'fen'");
  EXPECT_FAILS(Parse("a.plain", good.substr(0, good.size() - 2)), "cut short");
  EXPECT_FAILS(Parse("a.plain", "fen " + kStart + "\rmove e2e4\r"), "CR alone");
  EXPECT_FAILS(Parse("a.txt", kStart + " | 0.25 | 1.0"), "line 1: expected a whole score");
  EXPECT_FAILS(Parse("a.txt", kStart + " | 25 | -1"), "expected a result of 1.0, 0.5 or 0.0");
}

TEST_F(Formats, AWrongExtensionIsNamedAndAnUnknownOneIsSeenThrough) {
  const Entries entries = RandomGames(3, 4);
  for (const FormatFacts& real : AllFormats()) {
    const std::string bytes = real.format == Format::kPgn
                                  ? "[Result \"1-0\"]\n\n1. e4 {+0.3/9} 1-0\n"
                                  : ReadFile(Make(entries, "real"s += real.extension));
    EXPECT_FALSE(Parse("unknown.data", bytes).empty());
    const std::string message = "what looks like "s += real.name;
    for (const FormatFacts& claimed : AllFormats()) {
      if (claimed.format == real.format) continue;
      const std::string name = "wrong"s += claimed.extension;
      EXPECT_FAILS(Parse(name, bytes), message);
      EXPECT_FAILS(Evaluated(dir_ / name, FilterPreset::kNone), message);
    }
    if (real.format != Format::kBinpack) {
      EXPECT_FAILS(ReadBinpack(dir_ / "wrong.binpack"), message);
    }
  }
}

TEST_F(Formats, AMoveIntoCheckIsRefused) {
  const chess::Position position = chess::ParseFen("3rk3/8/8/8/8/8/8/4K3 w - -").position;
  const Entry entry = {position, {chess::kE1, chess::MakeSquare(3, 0)}};
  EXPECT_FAILS(Make({entry}, "a.bin"), "offset 8: expected legal moves in this chain, found e1d1");
}

TEST_F(Formats, ABulletRecordWhoseMoverCouldTakeTheKingIsRefused) {
  const chess::Position checked = chess::ParseFen("4k3/8/8/8/8/8/4R3/4K3 b - -").position;
  const Entry entry = {{checked.types(), checked.Pieces(chess::kBlack), chess::kWhite}, {}};
  std::array<uint8_t, 2 * kBulletBytes> bytes;
  const std::string record(bytes.data(), EncodeBullet({&entry, 1}, bytes.data()));
  EXPECT_FAILS(Parse("a.bf", record), "offset 0: expected a bulletformat record, found the side");
}

TEST_F(Formats, DamageGivesAnErrorOrLegalEntries) {
  const Entries entries = RandomGames(2, 5);
  Random random(5, "damage");
  for (const std::string name : {"a.binpack", "a.plain", "a.bin", "a.bf", "a.txt", "a.vf"}) {
    const std::string good = ReadFile(Make(entries, name));
    EXPECT_FAILS(Parse(name, good.substr(0, good.size() - 5)), name);
    EXPECT_FAILS(Parse(name, ""), "an empty file");
    int refused = 0;
    for (int trial = 0; trial < 150; ++trial) {
      std::string bytes = good;
      bytes[random.Below(bytes.size())] ^= static_cast<char>(1 + random.Below(255));
      try {
        for (const Entry& entry : Parse(name, bytes))
          ASSERT_TRUE(entry.move.IsNone() || chess::IsLegal(entry.position, entry.move)) << name;
      } catch (const Error&) {
        ++refused;
      }
    }
    EXPECT_GT(refused, 30) << name;
  }
}

TEST_F(Formats, TrainingFiltersEachFormatAsItDoesABinpack) {
  // Enough for several segments of viriformat, whose games have to be found.
  const Entries some = RandomGames(400, 6);
  Entries entries;
  for (int copy = 0; copy < 22; ++copy) entries.insert(entries.end(), some.begin(), some.end());
  const std::string viri = Make(entries, "a.viriformat");
  EXPECT_GT(ReadFile(viri).size(), 3 << 20);
  EXPECT_TRUE(Evaluated(viri, FilterPreset::kBullet) ==
              Evaluated(dir_ / "source.binpack", FilterPreset::kBullet));

  entries.resize(3 * some.size());
  const std::string bin = Make(entries, "a.bin");
  EXPECT_TRUE(Evaluated(bin, FilterPreset::kBullet) ==
              Evaluated(dir_ / "source.binpack", FilterPreset::kBullet));
  const std::string bullet = Make(entries, "a.bulletformat");
  std::erase_if(entries, [](const Entry& entry) { return entry.position.InCheck(); });
  EXPECT_TRUE(Evaluated(bullet, FilterPreset::kBullet) == AsPositions(entries));

  for (const std::string& path : {viri, bin, bullet}) {
    std::string bytes = ReadFile(path);
    WriteFile(path, bytes.substr(0, bytes.size() - 4));
    EXPECT_FAILS(Evaluated(path, FilterPreset::kNone), "truncated");
    WriteFile(path, bytes.replace(bytes.size() / 3, 400, 400, '\xff'));
    EXPECT_FAILS(Evaluated(path, FilterPreset::kNone), ", offset ");
  }
}

TEST_F(Formats, EveryFormatIsCountedFilteredAndSplit) {
  const Entries entries = RandomGames(120, 12);
  Entries quiet = entries;
  std::erase_if(quiet, [](const Entry& entry) { return std::abs(entry.score) > 500; });
  for (const std::string extension : {".plain", ".bin", ".bf", ".txt", ".vf"}) {
    const std::string path = Make(entries, "a" + extension);
    EXPECT_EQ(GatherStatistics(path).entries, entries.size()) << extension;

    FileFilterOptions filter;
    filter.filter.max_score = 500;
    Output filtered(dir_ / ("b" + extension), IfExists::kFail);
    FilterFile("cat " + path + " |", filter, 0, filtered);
    filtered.Commit();
    Entries kept = ReadBinpack(Run("b" + extension, "b.binpack"));
    if (extension == ".vf")
      std::erase_if(kept, [](const Entry& entry) { return entry.score == kSkippedScore; });
    EXPECT_TRUE(AsPositions(kept) == AsPositions(quiet)) << extension;
    Output misnamed(dir_ / "c.binpack", IfExists::kFail);
    EXPECT_FAILS(FilterFile(path, filter, 0, misnamed), "binpack-convert changes the format");

    const auto parts = SplitInTwo("a" + extension, std::ssize(entries) / 2);
    EXPECT_EQ(entries.at(first_part_.positions).ply, 0) << extension;
    EXPECT_TRUE(parts[0] + parts[1] == ReadFile(path)) << extension;
  }
}

TEST_F(Formats, AnEntryWithoutAMoveIsNoCapture) {
  Parse("a.txt", "4k3/8/8/8/8/8/8/R3K3 b - - 0 40 | 500 | 1.0");
  EXPECT_EQ(Evaluated(dir_ / "parsed.binpack", FilterPreset::kBullet).size(), 1);
}

TEST_F(Formats, ThePartsOfAGameAreHeldOutTogether) {
  Entries entries = RandomGames(30, 7);
  int game = -1;
  for (Entry& entry : entries) entry.score = static_cast<int16_t>(game += entry.ply == 0);
  std::erase_if(entries, [](const Entry& entry) { return entry.ply % 7 == 3; });
  TrainingDataOptions options;
  options.selection.filter.preset = FilterPreset::kNone;
  options.selection.validation_fraction = 0.3;
  for (const std::string name : {"a.bin", "a.viriformat", "a.bulletformat"}) {
    const Positions held = TrainingData({Make(entries, name)}, options, 1, Model()).validation();
    ASSERT_FALSE(held.empty());
    const auto is_held = [&](const Entry& entry) {
      return std::ranges::count(held, entry.score, &TrainingPosition::score) > 0;
    };
    EXPECT_EQ(std::ranges::count_if(entries, is_held), held.size()) << name;
  }
}

TEST_F(Formats, NothingIsHeldOutOfShuffledPositionsUnlessAsked) {
  Entries entries = RandomGames(30, 8);
  Random random(8, "order");
  for (size_t i = 1; i < entries.size(); ++i) std::swap(entries[i], entries[random.Below(i + 1)]);
  const std::string games = Make(RandomGames(30, 9), "games.viriformat");
  for (const std::string name : {"a.bin", "a.bulletformat", "a.binpack"}) {
    const std::string path = Make(entries, name);
    TrainingDataOptions options;
    options.selection.filter.preset = FilterPreset::kNone;
    const TrainingData alone({path}, options, 1, Model());
    EXPECT_TRUE(alone.validation().empty()) << name;
    EXPECT_EQ(alone.positions_per_pass(), entries.size()) << name;
    const Positions held = TrainingData({path, games}, options, 1, Model()).validation();
    EXPECT_FALSE(held.empty());
    EXPECT_EQ(std::ranges::count(held, 0, &TrainingPosition::file), 0) << name;
    options.selection.validation_fraction = 0.1;
    EXPECT_FALSE(TrainingData({path}, options, 1, Model()).validation().empty()) << name;
  }
}

TEST_F(Formats, ACopyOfAValidationGameInAnotherFormatIsNotTrainedOn) {
  Entries held = RandomGames(5, 10);
  Entries all = RandomGames(10, 11);
  for (Entry& entry : held) entry.score = 1;
  for (Entry& entry : all) entry.score = 2;
  all.insert(all.end(), held.begin(), held.end());
  for (const auto& [trained, validated] :
       {std::pair("a.bf", "b.binpack"), {"a.binpack", "b.bf"}, {"a.vf", "b.bin"}}) {
    TrainingDataOptions options;
    options.validation_data = {Make(held, validated)};
    TrainingData data({Make(all, trained)}, options, 1, Model());
    Positions passes(2 * data.positions_per_pass());
    data.Read(std::ssize(passes), passes);
    EXPECT_EQ(std::ranges::count(passes, 1, &TrainingPosition::score), 0) << trained;
    EXPECT_FAILS(TrainingData({Make(held, trained)}, options, 1, Model()), "nothing is left");
  }
}

TEST_F(Formats, AMixedRunHoldsOutAndResumes) {
  std::vector<std::string> files;
  size_t total = 0;
  for (const std::string name : {"a.binpack", "a.bin", "a.bulletformat", "a.viriformat"}) {
    Entries entries = RandomGames(40, files.size());
    for (Entry& entry : entries) entry.score = static_cast<int16_t>(total++);
    files.push_back(Make(entries, name));
  }
  TrainingDataOptions options;
  options.selection.filter.preset = FilterPreset::kNone;
  options.selection.validation_fraction = 0.2;
  options.shuffle_size = 5000;
  TrainingData data(files, options, 1, Model());
  Positions pass(data.positions_per_pass());
  data.Read(std::ssize(pass), pass);
  std::vector<int> seen(total);
  std::vector<int> held_out(files.size());
  for (const TrainingPosition& position : pass) ++seen.at(position.score);
  for (const TrainingPosition& position : data.validation()) {
    ++seen.at(position.score);
    ++held_out[position.file];
  }
  EXPECT_EQ(std::ranges::count(seen, 1), total);
  EXPECT_GT(std::ranges::min(held_out), 0);

  Positions next(3000);
  data.Read(std::ssize(next), next);
  TrainingData resumed(files, options, 1, Model());
  resumed.Seek(data.cursor());
  data.Read(std::ssize(next), next);
  Positions again(next.size());
  resumed.Read(std::ssize(again), again);
  EXPECT_TRUE(again == next);
}

}  // namespace
}  // namespace hone::binpack
