#include <zlib.h>

#include <cmath>
#include <cstring>
#include <functional>

#include "base/random.h"
#include "chess/moves.h"
#include "chess/notation.h"
#include "games/chunk_format.h"
#include "games/move_index.h"
#include "games/samples.h"
#include "io/input.h"
#include "io/tfrecord.h"
#include "support/policy_games.h"
#include "support/testing.h"

namespace hone::games {
namespace {

using namespace hone::testing;
using chess::ParseFen;
using chess::ParseUci;
using chess::Position;

constexpr size_t kLc0RecordBytes = 8356;

int IndexOf(std::string_view fen, std::string_view move) {
  const Position position = ParseFen(fen).position;
  return MoveIndex(position.side_to_move(), ParseUci(position, move).value());
}

TEST(MoveIndex, HasTheKnownValues) {
  EXPECT_EQ(IndexOf(chess::kStartFen, "e2e4"), 76);
  EXPECT_EQ(IndexOf(chess::kStartFen, "g1f3"), 4038);
  EXPECT_EQ(IndexOf("4k3/P7/8/8/8/8/8/4K2R w K -", "e1g1"), 1028);
  EXPECT_EQ(IndexOf("4k3/P7/8/8/8/8/8/4K2R w K -", "a7a8q"), 48);
  EXPECT_EQ(IndexOf("4k3/P7/8/8/8/8/8/4K2R w K -", "a7a8n"), 4208);
  EXPECT_EQ(IndexOf("r3k3/8/8/8/8/8/1p6/2N1K3 b q -", "e8c8"), 2884);
  EXPECT_EQ(IndexOf("r3k3/8/8/8/8/8/1p6/2N1K3 b q -", "b2c1r"), 4657);
}

TEST(MoveIndex, NamesEachLegalMoveAndNothingElse) {
  for (const char* fen : {"r3k2r/1P4P1/8/3pP3/8/2N5/1p4Q1/R3K2R w KQkq d6",
                          "r3k2r/1P6/2n5/8/3pP3/8/1p4p1/R3K2R b KQkq e3"}) {
    const Position position = ParseFen(fen).position;
    std::map<int, chess::Move> legal;
    std::map<int, chess::Move> named;
    for (const chess::Move move : LegalMoves(position)) {
      EXPECT_TRUE(legal.emplace(MoveIndex(position.side_to_move(), move), move).second);
    }
    for (int index = -1; index <= kPolicySize; ++index) {
      if (const auto move = MoveOfIndex(position, index)) named[index] = *move;
    }
    EXPECT_TRUE(legal == named) << fen;
  }
}

TEST(Planes, RepeatALonePositionInAlternatingViews) {
  const Planes planes = History(ParseFen("4k2r/8/8/8/8/8/P7/R3K3 b Qk - 123 70").position).planes();
  const std::vector<uint64_t> black = {0, 0, 0,          1 << 7, 0,          1 << 4, 1ULL << 48,
                                       0, 0, 1ULL << 56, 0,      1ULL << 60, 0};
  const std::vector<uint64_t> white = {1 << 8, 0, 0,          1, 0,          1 << 4, 0,
                                       0,      0, 1ULL << 63, 0, 1ULL << 60, 0};
  for (int block = 0; block < kHistoryPlies; ++block) {
    const uint64_t* const words = &planes.words[block * kBlockPlanes];
    EXPECT_EQ(std::vector(words, words + kBlockPlanes), block % 2 == 1 ? black : white);
  }
  EXPECT_EQ(std::vector(&planes.words[104], std::end(planes.words)),
            (std::vector<uint64_t>{~0ULL, 0, 0, ~0ULL, 123}));
}

TEST(Chunk, DecodesAsChessCoachDoes) {
  SKIP_WITHOUT_DATA();
  const std::vector<Row> expected = ReadTable(DataPath("games/chunk/expected.tsv"));
  const std::vector<Sample> samples = EverySample({DataPath("games/chunk")});
  // The chunk holds the first games of this file, without their evaluations.
  const std::vector<Sample> from_pgn =
      EverySample({DataPath("games/chesscoach-tournament-40-15.pgn.gz")});
  ASSERT_EQ(samples.size(), 1395);
  EXPECT_EQ(from_pgn.size(), 31771);
  for (size_t i = 0; i < samples.size(); ++i) {
    for (const Sample& sample : {samples[i], from_pgn[i]}) {
      const auto* bytes = reinterpret_cast<const Bytef*>(sample.planes.data());
      ASSERT_EQ(fmt::format("{:08x}", crc32(0, bytes, sizeof(Planes))),
                expected[i].at("planes_crc32"));
      ASSERT_EQ(sample.result, std::stof(expected[i].at("value")));
      ASSERT_EQ(sample.policy,
                (std::map<int, float>{{std::stoi(expected[i].at("policy_index")), 1}}));
    }
    ASSERT_EQ(samples[i].search_weight, 0);
  }
}

TEST(Chunk, GivesBackTheGamesWritten) {
  const TempDir dir;
  for (const bool searched : {false, true}) {
    const std::vector<Game> games = PolicyGames(0, 30, searched, 400);
    WriteChunk(dir / "a.chunk", games);
    const std::vector<Sample> samples = EverySample({dir.path()});
    size_t next = 0;
    for (const Game& game : games) {
      History history;
      for (size_t i = 0; i < game.plies.size(); history.Play(game.plies[i++].move)) {
        const Sample& sample = samples.at(next++);
        ASSERT_EQ(std::memcmp(sample.planes.data(), history.planes().words, sizeof(Planes)), 0);
        ASSERT_EQ(sample.result, i % 2 == 0 ? game.result : -game.result);
        ASSERT_EQ(sample.search_weight, game.plies[i].search_value ? 1 : 0);
        // Values and shares are kept in 16 bits.
        ASSERT_NEAR(sample.search_value, game.plies[i].search_value.value_or(sample.result), 2e-5);
        ASSERT_EQ(sample.policy.size(), game.PolicyAt(i).size());
        for (const auto [move, share] : game.PolicyAt(i)) {
          ASSERT_NEAR(sample.policy.at(move), share, 1e-5 * (1 + share * sample.policy.size()));
        }
      }
    }
    EXPECT_EQ(next, samples.size());
  }
}

TEST(Chunk, RefusesListsThatDoNotFit) {
  const TempDir dir;
  const GameFeatures good = FeaturesOf(PolicyGames(0, 1, true)[0]);
  const auto read = [&](const std::function<void(GameFeatures&)>& spoil) {
    GameFeatures bad = good;
    spoil(bad);
    WriteFile(dir / "a.chunk", CompressRecords(ToRecord(good) + ToRecord(bad)));
    return EverySample({dir / "a.chunk"}).size();
  };
  using F = GameFeatures;
  EXPECT_FAILS(read([](F& f) { f.result.clear(); }),
               "a.chunk, game 2: expected 1 values of result");
  EXPECT_FAILS(read([](F& f) { f.result[0] = 0.5; }), "result of 1, 0 or -1");
  EXPECT_FAILS(read([](F& f) { f.policy_row_lengths[3] = 0; }), "policy_row_lengths in [1,");
  EXPECT_FAILS(read([](F& f) { f.image_pieces_auxiliary.pop_back(); }), "image_pieces_auxiliary");
  EXPECT_FAILS(read([](F& f) { f.policy_indices[20] = 4672; }),
               "game 2, position 1: expected a policy index");
  EXPECT_FAILS(read([](F& f) { f.policy_indices[1] = f.policy_indices[0]; }), "twice");
  EXPECT_FAILS(read([](F& f) { f.policy_values[0] = NAN; }), "policy value");
  EXPECT_FAILS(read([](F& f) { f.policy_values[0] += 1; }), "sums to 1");
  EXPECT_FAILS(read([](F& f) { f.mcts_values.assign(f.mcts_values.size(), 2); }), "search value");
  // Boards that are no game of chess cost only that game.
  for (const int word : {0, 18 + 6, 18 + 13, 18 + 17}) {
    EXPECT_EQ(read([&](F& f) { f.image_pieces_auxiliary[word] ^= 1 << 9; }),
              good.mcts_values.size());
  }
}

TEST(Chunk, NoticesOrSurvivesAnyDamage) {
  const TempDir dir;
  const std::string record = ToRecord(FeaturesOf(PolicyGames(0, 1, true, 0)[0]));
  const std::string chunk = CompressRecords(record);
  Random random(0, "damage");
  int refused = 0;
  for (int trial = 0; trial < 300; ++trial) {
    WriteFile(dir / "a.chunk", chunk.substr(0, random.Below(chunk.size())));
    EXPECT_FAILS(EverySample({dir / "a.chunk"}), "a.chunk");
    // With a right checksum, the damage reaches the decoder.
    std::string example = record.substr(12, record.size() - 16);
    example[random.Below(trial % 2 == 0 ? 150 : example.size())] ^= 1 << random.Below(8);
    WriteFile(dir / "a.chunk", CompressRecords(record + FrameTfRecord(example)));
    try {
      for (const Sample& sample : EverySample({dir / "a.chunk"})) {
        ASSERT_LE(std::abs(sample.search_value), 1);
        ASSERT_LT(sample.policy.rbegin()->first, kPolicySize);
      }
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 50);
}

TEST(Pgn, GivesSearchValuesOnlyWhereItHasEvaluations) {
  const TempDir dir;
  WriteFile(dir / "a.pgn", "1. e4 {book} e5 {[%eval 1]} 2. f4 {0.00/9} d5 {+M2/9} 1/2-1/2");
  const std::vector<Sample> samples = EverySample({dir / "a.pgn"});
  const float values[] = {0, std::tanh(-0.5F), 0, 1};
  ASSERT_EQ(samples.size(), 4);
  for (int i = 0; i < 4; ++i) {
    EXPECT_NEAR(samples[i].search_value, values[i], 2e-5);
    EXPECT_EQ(samples[i].search_weight, i > 0 ? 1 : 0);
  }
}

TEST(Lc0, GivesTheRecordsValuesAndVisits) {
  SKIP_WITHOUT_DATA();
  const TempDir dir;
  ShellOk(dir, "cp -r '" + DataPath("games/lc0-v6") +
                   "' games; cat games/*.gz >joined.gz; tar --sort=name -czf all.tgz games");
  const std::vector<Sample> samples = EverySample({dir / "games"});
  EXPECT_TRUE(samples == EverySample({dir / "joined.gz"}));
  EXPECT_TRUE(samples == EverySample({dir / "all.tgz"}));
  std::string records = Input(dir / "joined.gz").ReadAll();
  ASSERT_EQ(samples.size(), 324);
  const auto number = [&](size_t record, size_t offset) {
    float value = 0;
    std::memcpy(&value, &records[record * kLc0RecordBytes + offset], sizeof value);
    return value;
  };
  for (size_t i = 0; i < samples.size(); ++i) {
    EXPECT_NEAR(samples[i].search_value, number(i, 8284), 2e-5);
    EXPECT_EQ(samples[i].result, number(i, 8308));
    EXPECT_EQ(samples[i].planes.back(), static_cast<uint8_t>(records[i * kLc0RecordBytes + 8277]));
  }
  for (const size_t first : {0, 133}) {
    EXPECT_NEAR(samples[first].policy.at(76), number(first, 8 + 4 * 322), 1e-4);  // e2e4
  }

  const auto read_with = [&](size_t offset, char byte) {
    std::string changed = records;
    changed[offset] = byte;
    WriteFile(dir / "changed", changed);
    return EverySample({dir / "changed"}).size();
  };
  EXPECT_FAILS(read_with(0, 7), "record 1: expected lc0's version 6, found version 7");
  EXPECT_FAILS(read_with(kLc0RecordBytes + 4, 3), "found input format 3");
  EXPECT_EQ(read_with(8278, 64), 324 - 133);
  WriteFile(dir / "cut", records.substr(0, 10'000));
  EXPECT_FAILS(EverySample({dir / "cut"}), "found the end of the file");
  ShellOk(dir, "tar -cf cut.tar games; truncate -s 20000 cut.tar");
  EXPECT_FAILS(EverySample({dir / "cut.tar"}), "damaged tar archive");
}

TEST(Tar, RefusesASparseFileWithoutFillingItsHoles) {
  const TempDir dir;
  ShellOk(dir, "echo '1. e4 1-0' >a.pgn; truncate -s 200M a.pgn; tar --sparse -cf a.tar a.pgn");
  EXPECT_FAILS(EverySample({dir / "a.tar"}),
               "a.tar(a.pgn): expected 209715200 bytes, found a sparse");
}

}  // namespace
}  // namespace hone::games
