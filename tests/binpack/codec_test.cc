#include <algorithm>
#include <sstream>

#include "base/exception.h"
#include "binpack/decoder.h"
#include "binpack/statistics.h"
#include "binpack/training_position.h"
#include "binpack/writer.h"
#include "chess/moves.h"
#include "chess/notation.h"
#include "support/random_games.h"
#include "support/testing.h"

namespace hone::binpack {
namespace {

using namespace hone::testing;

std::string Reference(const std::string& name) { return DataPath("chess/" + name + ".binpack"); }

Entry MakeEntry(std::string_view fen, chess::Move move) {
  return {chess::ParseFen(fen).position, move};
}

std::vector<Entry> Decode(std::span<const uint8_t> payload) {
  std::vector<Entry> entries;
  ForEachEntry({payload, "memory", 100}, [&](const Entry& entry) { entries.push_back(entry); });
  return entries;
}

std::vector<uint8_t> Encode(const std::vector<Entry>& entries) {
  ChainEncoder encoder;
  for (const Entry& entry : entries) encoder.Add(entry);
  return {encoder.bytes().begin(), encoder.bytes().end()};
}

TEST(Codec, GivesTheReferenceCounts) {
  SKIP_WITHOUT_DATA();
  const std::map<std::string, std::vector<uint64_t>> expected = {
      {"small", {1048745, 1, 4304, 434921, 6230, 238, 1030, 10200, 28578, 100627, 413711924}},
      {"selfplay-d2", {2562193, 3, 35588, 600000, 6131, 387, 2773, 0, 69824, 177009, 126183024}},
      {"dfrc-d4", {132437, 1, 2281, 30000, 0, 27, 130, 0, 2614, 8803, 941464}},
      {"corner", {3076, 1, 55, 509, 14, 9, 45, 7, 27, 74, 676987}},
      {"corner-2020-writer", {3236, 1, 60, 509, 14, 9, 45, 7, 27, 74, 676987}}};
  for (const auto& [name, counts] : expected) {
    const Statistics s = GatherStatistics(Reference(name));
    const std::vector<uint64_t> found = {s.bytes,
                                         s.chunks,
                                         s.chains,
                                         s.entries,
                                         s.castlings,
                                         s.en_passants,
                                         s.promotions,
                                         s.skipped,
                                         s.in_check,
                                         s.in_check_or_capture,
                                         static_cast<uint64_t>(s.score_sum)};
    EXPECT_EQ(found, counts) << name;
  }
}

TEST(Codec, EncodesToTheReferenceBytes) {
  SKIP_WITHOUT_DATA();
  const TempDir folder;
  for (const std::string name :
       {"small", "selfplay-d2", "dfrc-d4", "corner", "corner-2020-writer"}) {
    WriteBinpack(folder / "copy", ReadBinpack(Reference(name)));
    // The 2020 writer broke chains that the reference keeps whole.
    const std::string original = Reference(name.starts_with("corner") ? "corner" : name);
    EXPECT_TRUE(ReadFile(folder / "copy") == ReadFile(original)) << name;
  }
}

TEST(Codec, MatchesTheReferenceText) {
  SKIP_WITHOUT_DATA();
  for (const char* name : {"corner", "corner-2020-writer"}) {
    std::ostringstream text;
    for (const Entry& entry : ReadBinpack(Reference(name))) {
      const std::string fen = chess::ToFen(entry.position, entry.ply / 2 + 1);
      EXPECT_EQ(chess::ParseFen(fen).position, entry.position) << fen;
      EXPECT_EQ(chess::ParseUci(entry.position, chess::ToUci(entry.move)), entry.move) << fen;
      text << "fen " << fen << "\nmove " << chess::ToUci(entry.move) << "\nscore " << entry.score
           << "\nply " << entry.ply << "\nresult " << int{entry.result} << "\ne\n";
    }
    EXPECT_EQ(text.str(), ReadFile(DataPath("chess/corner.plain"))) << name;
  }
}

TEST(Codec, RoundTripsRandomGamesWithAnyScores) {
  std::vector<Entry> entries = RandomGames(300, 1);
  Random random(1, "scores");
  for (Entry& entry : entries) {
    entry.score = static_cast<int16_t>(static_cast<int16_t>(random.Next()) >> random.Below(16));
  }
  EXPECT_TRUE(Decode(Encode(entries)) == entries);
  // Out of order, nearly every entry is a stem.
  random.Shuffle(std::span(entries));
  EXPECT_TRUE(Decode(Encode(entries)) == entries);
}

TEST(Codec, CopiesChainsUntouched) {
  const TempDir folder;
  const std::vector<Entry> entries = RandomGames(40, 2);
  const std::vector<uint8_t> payload = Encode(entries);
  Output output(folder / "copy", IfExists::kFail);
  Writer writer(output, 1000);
  for (ChunkDecoder decoder({payload, "memory"}); !decoder.Done();) {
    writer.WriteChain(decoder.SkipChain().bytes);
  }
  writer.Flush();
  output.Commit();
  WriteBinpack(folder / "encoded", entries, 1000);
  EXPECT_TRUE(ReadFile(folder / "copy") == ReadFile(folder / "encoded"));
}

TEST(Codec, EndsAChainWhenItsCountIsFull) {
  std::vector<Entry> entries;
  chess::Position position = chess::ParseFen("k7/8/8/8/8/8/8/K7 w - -").position;
  for (int ply = 0; ply <= 65535; ++ply) {
    entries.push_back({position, chess::LegalMoves(position).front(), 0, 0, ply});
    position.Play(entries.back().move);
  }
  EXPECT_TRUE(Decode(Encode(entries)) == entries);
  entries.push_back({position, chess::LegalMoves(position).front(), 0, 0, 65536});
  EXPECT_FAILS(Encode(entries), "ply from 0 to 16383");
}

TEST(Codec, GivesAMoveOutsideTheListItsOwnChain) {
  std::vector<Entry> entries = RandomGames(1, 3);
  entries[5].move = {};
  entries[9].move = {chess::kA1, chess::kH8};
  EXPECT_TRUE(Decode(Encode(entries)) == entries);
}

TEST(Codec, RefusesToWriteWhatAStemCannotHold) {
  Entry entry = MakeEntry(chess::kStartFen, {});
  entry.result = 2;
  EXPECT_FAILS(Encode({entry}), "result of -1, 0 or 1, found 2");
  EXPECT_FAILS(Encode({Entry()}), "exactly one king");
}

TEST(Codec, NamesWhatIsWrongWithAChain) {
  // Three white pieces, so that piece index 3 does not exist; the second entry is white's.
  std::vector<Entry> entries = {
      MakeEntry("k7/p7/8/8/8/8/P7/KR6 b - -", {chess::kA8, chess::MakeSquare(1, 7)})};
  entries.push_back({entries[0].position, {chess::kA1, chess::MakeSquare(1, 1)}, 0, 0, 1});
  entries[1].position.Play(entries[0].move);
  const std::vector<uint8_t> good = Encode(entries);
  const auto with = [&](size_t offset, std::vector<uint8_t> bytes) {
    std::vector<uint8_t> bad = good;
    bad.resize(std::max(bad.size(), offset + bytes.size()));
    std::ranges::copy(bytes, bad.begin() + offset);
    return bad;
  };
  EXPECT_FAILS(Decode(with(34, {0xC0})),
               "memory, offset 134: expected a piece index below 3, found 3");
  EXPECT_FAILS(Decode(with(34, {0x7C, 0})), "expected a move index below 13, found 15");
  EXPECT_FAILS(Decode(with(34, {0x70, 0})), "a move that can be played, found b1b8");
  EXPECT_FAILS(Decode(with(34, {0x3F, 0xFF, 0xFF})), "a score of 16 bits");
  EXPECT_FAILS(Decode(with(32, {0, 9})), "found the end of the chunk");
  EXPECT_FAILS(Decode(with(good.size(), {0})), "a chain of at least 34 bytes");
  EXPECT_FAILS(Decode(with(0, {0xFF, 0xFF, 0xFF, 0xFF, 0xFF})), "more than 32 pieces");
  EXPECT_FAILS(Decode(with(8, {0x66})), "exactly one king");
  EXPECT_FAILS(Decode(with(8, {0x0A})), "a pawn on the first or last rank");
  EXPECT_FAILS(Decode(with(8, {0xDA})), "a rook outside its corners");
  EXPECT_FAILS(Decode(with(9, {0x1C})), "en-passant square");
  EXPECT_FAILS(Decode(with(24, {0, 0})), "a move that can be played, found 0000");
  EXPECT_FAILS(Decode(with(28, {0xC0})), "no win, draw or loss");
}

TEST(Codec, SurvivesCorruption) {
  const std::vector<uint8_t> good = Encode(RandomGames(3, 4));
  Random random(4, "corruption");
  int refused = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    // An exact allocation, so that a sanitizer sees any read beyond it.
    std::vector<uint8_t> bad(good.begin(), good.end() - (trial % 4 == 0 ? random.Below(60) : 0));
    for (int flip = 0; flip <= trial % 3; ++flip) {
      bad[random.Below(trial % 2 == 0 ? kChainHeaderBytes : bad.size())] ^= 1 << random.Below(8);
    }
    try {
      ForEachEntry({bad, "memory"}, [](const Entry& entry) {
        ASSERT_STREQ(entry.position.FindDefect(), nullptr);
        ASSERT_LE(std::abs(entry.result), 1);
      });
    } catch (const Error& error) {
      ASSERT_TRUE(std::string_view(error.what()).starts_with("memory, offset "));
      ++refused;
    }
  }
  EXPECT_GT(refused, 10000);
}

TEST(Statistics, RefuseAnIllegalMove) {
  const TempDir folder;
  // The pinned rook leaves its file: as the last move of a chain, and before another.
  std::vector<Entry> entries = {MakeEntry("k3r3/8/8/8/8/8/4R3/4K3 w - -",
                                          {chess::MakeSquare(4, 1), chess::MakeSquare(7, 1)})};
  WriteBinpack(folder / "last", entries);
  EXPECT_FAILS(GatherStatistics(folder / "last"),
               "offset 8: expected legal moves in this chain, found e2h2");
  entries.push_back({entries[0].position, {chess::kA8, chess::MakeSquare(1, 7)}, 0, 0, 1});
  entries[1].position.Play(entries[0].move);
  WriteBinpack(folder / "inner", entries);
  EXPECT_FAILS(GatherStatistics(folder / "inner"), "found e2h2");
}

TEST(Statistics, RefuseAStemWhoseMoverCouldTakeTheKing) {
  const TempDir folder;
  Entry entry = MakeEntry("4k3/8/8/8/8/8/8/K2R4 w - -", {chess::kA1, chess::MakeSquare(0, 1)});
  // The rook gives check, and black passes.
  entry.position.Play({chess::MakeSquare(3, 0), chess::MakeSquare(4, 0)});
  entry.position = AfterMoveOrPass(entry.position, {});
  WriteBinpack(folder / "stem", {entry});
  EXPECT_FAILS(GatherStatistics(folder / "stem"), "found the side that is not to move in check");
}

TEST(TrainingPosition, IsSeenFromTheMover) {
  const TrainingPosition white =
      MakeTrainingPosition(chess::ParseFen("6k1/5p2/8/8/8/2N5/8/1K1Q4 w - -").position);
  const TrainingPosition black =
      MakeTrainingPosition(chess::ParseFen("1k1q4/8/2n5/8/8/8/5P2/6K1 b - -").position);
  EXPECT_EQ(white, black);
  EXPECT_EQ(black.PieceCount(), 5);
  EXPECT_EQ(black.KingSquare(0), 1);
  EXPECT_EQ(black.KingSquare(1), 62);
  EXPECT_EQ(black.TypeAt(3), chess::kQueen);
  EXPECT_EQ(black.TypeAt(4), chess::kNoPiece);
  EXPECT_FALSE(black.IsTheirs(18));
  EXPECT_TRUE(black.IsTheirs(53));
}

}  // namespace
}  // namespace hone::binpack
