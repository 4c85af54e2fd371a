#include "binpack/training_data.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/hash.h"
#include "base/threads.h"
#include "binpack/position_stream.h"
#include "support/random_games.h"
#include "support/testing.h"
#include "support/thread_ranks.h"

namespace hone::binpack {
namespace {

using namespace hone::testing;
using Positions = std::vector<TrainingPosition>;
using Names = std::vector<std::string>;

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

ScoreModel Model() {
  return {400, [](double score) { return Sigmoid(score / 400); }};
}

// Equal for the same positions in any order, from whichever file.
std::vector<uint64_t> SortedKeys(std::span<const TrainingPosition> positions) {
  std::vector<uint64_t> keys;
  for (TrainingPosition position : positions) {
    position.file = 0;
    keys.push_back(HashBytes(&position, sizeof position));
  }
  std::ranges::sort(keys);
  return keys;
}

bool Overlap(const Positions& a, const Positions& b) {
  const std::vector<uint64_t> keys = SortedKeys(a);
  return std::ranges::any_of(SortedKeys(b),
                             [&](uint64_t key) { return std::ranges::binary_search(keys, key); });
}

Positions Read(TrainingData& data, size_t count) {
  Positions positions(count);
  positions.resize(data.Read(count, positions));
  return positions;
}

double ShareOfFile(const Positions& positions, int file) {
  return static_cast<double>(std::ranges::count(positions, file, &TrainingPosition::file)) /
         positions.size();
}

// Scores are serial numbers, so that no two entries look alike.
std::vector<Entry> NumberedGames(int games, uint64_t seed) {
  std::vector<Entry> entries = RandomGames(games, seed);
  for (size_t i = 0; i < entries.size(); ++i)
    entries[i].score = static_cast<int16_t>(seed == 1 ? i : ~i);
  return entries;
}

Positions AsPositions(const std::vector<Entry>& entries) {
  Positions positions(entries.size());
  std::ranges::transform(entries, positions.begin(), ToTrainingPosition);
  return positions;
}

class Stream : public ::testing::Test {
 protected:
  Stream() {
    WriteBinpack(large_, large_entries_, 1000);
    WriteBinpack(small_, small_entries_, 1000);
    options_.selection.filter.preset = FilterPreset::kNone;
    options_.shuffle_size = 10000;
  }

  TrainingData Open(const Names& files, uint64_t seed = 1) const {
    return {files, options_, seed, Model()};
  }

  TrainingData OpenOn(const Readers& readers, const Names& files) const {
    return {files, options_, 1, Model(), readers};
  }

  // Batches of these sizes from `start` on give each rank its share of what one process reads.
  void ExpectShares(int size, const Names& files, const std::vector<int64_t>& batches,
                    DataCursor start = {}, bool short_of_memory = false) const {
    TrainingData alone = Open(files);
    alone.Seek(start);
    std::vector<std::pair<Positions, DataCursor>> expected;
    for (const int64_t batch : batches) {
      Positions positions = Read(alone, batch);
      expected.emplace_back(std::move(positions), alone.cursor());
    }
    const uint64_t fingerprint = alone.Fingerprint();
    OnThreadRanks(size, [&](Ranks& ranks) {
      TrainingData data = OpenOn({ranks, true, short_of_memory}, files);
      data.Seek(start);
      for (const auto& [batch, cursor] : expected) {
        const Share share = ranks.ShareOf(std::ssize(batch));
        EXPECT_TRUE(std::ranges::equal(Read(data, batch.size()),
                                       std::span(batch).subspan(share.first, share.count)));
        EXPECT_EQ(data.cursor(), cursor);
      }
      EXPECT_EQ(data.Fingerprint(), fingerprint);
    });
  }

  Positions Evaluated(const Names& files, bool held_out = false) const {
    Positions all;
    ReadEveryPosition(files, {options_.selection, held_out}, Model(),
                      [&](std::span<const TrainingPosition> part) {
                        all.insert(all.end(), part.begin(), part.end());
                      });
    return all;
  }

  const TempDir folder_;
  const std::string large_ = folder_ / "large.binpack";
  const std::string small_ = folder_ / "small.binpack";
  const std::string other_ = folder_ / "other.binpack";
  const std::vector<Entry> large_entries_ = NumberedGames(300, 1);
  const std::vector<Entry> small_entries_ = NumberedGames(60, 2);
  TrainingDataOptions options_;
};

TEST_F(Stream, GivesEveryEntryOncePerPass) {
  TrainingData data = Open({large_, small_});
  ASSERT_EQ(data.positions_per_pass() + data.validation().size(),
            large_entries_.size() + small_entries_.size());
  const std::vector<uint64_t> everything = SortedKeys(Evaluated({large_, small_}));
  Positions previous;
  for (int pass = 0; pass < 3; ++pass) {
    Positions positions = Read(data, data.positions_per_pass());
    positions.insert(positions.end(), data.validation().begin(), data.validation().end());
    EXPECT_TRUE(SortedKeys(positions) == everything);
    EXPECT_FALSE(positions == previous);
    previous = positions;
  }
}

TEST_F(Stream, ShufflesGamesAndFilesTogether) {
  options_.shuffle_size = 100000;
  TrainingData data = Open({large_, small_});
  const Positions positions = Read(data, 3000);
  int neighbours = 0;
  for (size_t i = 1; i < positions.size(); ++i)
    neighbours += std::abs(positions[i].score - positions[i - 1].score) < 100;
  EXPECT_LT(neighbours, 45);  // 18 are expected.
  EXPECT_NEAR(ShareOfFile(positions, 1), 1.0 / 6, 0.03);
}

TEST_F(Stream, DependsOnTheSeedButNotOnThreads) {
  options_.selection.filter.preset = FilterPreset::kNnuePytorch;
  options_.weights = {1, 2};
  const auto run = [&](int threads, uint64_t seed) {
    SetThreadCount(threads);
    TrainingData data = Open({large_, small_}, seed);
    return std::pair(Read(data, 10000), data.validation());
  };
  const auto alone = run(1, 7);
  EXPECT_TRUE(run(5, 7) == alone);
  const auto reseeded = run(2, 8);
  EXPECT_FALSE(reseeded.first == alone.first);
  EXPECT_TRUE(reseeded.second == alone.second);
}

TEST_F(Stream, ResumesFromACursor) {
  TrainingData data = Open({large_, small_});
  std::vector<std::pair<DataCursor, Positions>> history;
  // The third read ends exactly with a pass, and so with a block.
  for (const int64_t count : {int64_t{1}, int64_t{15000}, data.positions_per_pass() - 15001,
                              int64_t{20000}, int64_t{9}}) {
    const DataCursor cursor = data.cursor();
    history.emplace_back(cursor, Read(data, count));
  }
  std::ranges::reverse(history);
  for (const auto& [cursor, positions] : history) {
    TrainingData resumed = Open({large_, small_});
    for (TrainingData* stream : {&resumed, &data}) {
      stream->Seek(cursor);
      EXPECT_EQ(stream->cursor(), cursor);
      EXPECT_TRUE(Read(*stream, positions.size()) == positions);
    }
  }
}

TEST_F(Stream, RanksGetTheirSharesOfTheSameBatches) {
  for (const int size : {2, 3, 7})
    ExpectShares(size, {large_, small_}, std::vector<int64_t>(99, 1000));
  // Batches of many blocks, of fewer positions than ranks, and of changing size.
  ExpectShares(3, {large_, small_}, {50000, 50000, 2, 2, 9000, 1}, {4, 1234});
  ExpectShares(2, {large_}, {100, 100}, {2, 999999});
  WriteBinpack(other_, NumberedGames(1, 1));
  ExpectShares(5, {other_}, {1001, 1001});
  // One chunk, so that two blocks in three are empty.
  WriteBinpack(other_, large_entries_);
  ExpectShares(3, {other_}, std::vector<int64_t>(9, 20000));
}

TEST_F(Stream, IsTheSameWhenShortOfMemory) {
  options_.shuffle_size = 100000;
  for (const int size : {1, 3})
    ExpectShares(size, {large_, small_}, std::vector<int64_t>(12, 9000), {1, 12345}, true);
}

TEST_F(Stream, RanksOutOfStepReadBlocksOfTheirOwn) {
  options_.selection.validation_fraction = 0;
  std::array<Positions, 2> read;
  OnThreadRanks(2, [&](Ranks& ranks) {
    TrainingData data = OpenOn({ranks, false}, {large_, small_});
    Positions& own = read[ranks.rank()];
    own = Read(data, 8000);
    // A collective would wait for ever.
    if (ranks.leads()) Read(data, 100000);
    if (ranks.leads()) return;
    TrainingData alone = Open({large_, small_});
    alone.Seek({data.cursor().block, 0});
    EXPECT_TRUE(Read(alone, data.cursor().position) == own);
  });
  EXPECT_EQ(read[0].size(), 4000);
  EXPECT_FALSE(Overlap(read[0], read[1]));
}

TEST_F(Stream, TheSummaryOfRanksIsThatOfOneProcess) {
  const auto summary = [&](int size, bool short_of_memory = false) {
    ::testing::internal::CaptureStderr();
    OnThreadRanks(size, [&](Ranks& ranks) {
      TrainingData data = OpenOn({ranks, true, short_of_memory}, {large_, small_});
      data.Seek({1, 500});
      for (const int batch : {7000, 7000, 30001}) Read(data, batch);
      data.LogSummary();
    });
    const std::string log = ::testing::internal::GetCapturedStderr();
    const size_t start = log.find(small_ + ": share");
    return log.substr(start, log.find('\n', start) - start);
  };
  EXPECT_EQ(summary(3), summary(1));
  EXPECT_EQ(summary(2, true), summary(1));
}

TEST_F(Stream, RanksNeedTheSameFiles) {
  const auto open = [&](const std::string& leaders, const std::string& others) {
    OnThreadRanks(2, [&](Ranks& ranks) { OpenOn({ranks}, {ranks.leads() ? leaders : others}); });
  };
  EXPECT_FAILS(open("-", "-"), "standard input can be read only once");
  ASSERT_EQ(mkfifo((folder_ / "fifo").c_str(), 0600), 0);
  EXPECT_FAILS(open(folder_ / "fifo", folder_ / "fifo"), "fifo can be read only once");
  EXPECT_FAILS(open(large_, small_), "bytes, as on another rank");
}

TEST_F(Stream, SharesFollowTheWeights) {
  options_.weights = {1, 3};
  TrainingData data = Open({large_, small_});
  EXPECT_NEAR(ShareOfFile(Read(data, 8000), 1), 0.75, 0.03);
  const Positions positions = Read(data, 200000);
  EXPECT_NEAR(ShareOfFile(positions, 1), 0.75, 0.005);
  ::testing::internal::CaptureStderr();
  data.LogSummary();
  EXPECT_NE(::testing::internal::GetCapturedStderr().find(small_ + ": share 75."),
            std::string::npos);

  options_.weights = {0, 1};
  TrainingData only_small = Open({large_, small_});
  EXPECT_EQ(ShareOfFile(Read(only_small, 20000), 1), 1);
  EXPECT_EQ(ShareOfFile(only_small.validation(), 1), 1);
}

TEST_F(Stream, WeightedFilesStillCycleThroughEveryEntry) {
  options_.weights = {1, 1};
  options_.selection.validation_fraction = 0;
  TrainingData data = Open({large_, small_});
  std::map<float, int> times;
  for (const TrainingPosition& position : Read(data, 100000)) {
    if (position.file == 0) ++times[position.score];
  }
  // That was 1.8 passes of the large file.
  EXPECT_EQ(times.size(), large_entries_.size());
  EXPECT_TRUE(std::ranges::all_of(times, [](const auto& entry) { return entry.second <= 2; }));
}

TEST_F(Stream, WeighsManyFiles) {
  options_.weights.assign(20, 1);
  options_.weights[3] = 19;
  TrainingData data = Open(Names(20, small_));
  EXPECT_NEAR(ShareOfFile(Read(data, 300000), 3), 0.5, 0.02);
}

TEST_F(Stream, NeverTrainsOnACopyOfAHeldOutChain) {
  // The same chains in two orders: they form games in one file and not in the other.
  std::vector<Entry> lone;
  std::ranges::copy_if(large_entries_, std::back_inserter(lone),
                       [](const Entry& entry) { return entry.ply % 2 == 0; });
  WriteBinpack(large_, lone);
  std::ranges::reverse(lone);
  WriteBinpack(other_, lone);
  options_.selection.validation_fraction = 0.1;
  TrainingData data = Open({large_, other_});
  EXPECT_NEAR(data.validation().size(), 0.2 * lone.size(), 0.07 * lone.size());
  EXPECT_FALSE(Overlap(data.validation(), Read(data, 2 * data.positions_per_pass())));
}

TEST_F(Stream, HoldsOutWholeGamesBeyondTheSampleToo) {
  WriteFile(other_, ReadFile(large_) + ReadFile(large_) + ReadFile(large_) + ReadFile(small_));
  options_.selection.validation_fraction = 0.2;
  options_.selection.sample_size = {1};
  options_.validation_size = 500;
  TrainingData data = Open({other_});
  EXPECT_EQ(data.validation().size(), 500);
  const Positions held_out = Evaluated({other_}, true);
  const double entries = 3 * large_entries_.size() + small_entries_.size();
  EXPECT_NEAR(held_out.size(), 0.2 * entries, 0.06 * entries);
  EXPECT_NEAR(data.positions_per_pass(), entries - held_out.size(), 0.1 * entries);
  EXPECT_FALSE(Overlap(held_out, Read(data, 100000)));
}

TEST_F(Stream, WarnsIfHeldOutGamesMayHaveBeenTrainedOn) {
  const auto log_of = [&](const std::string& file) {
    ::testing::internal::CaptureStderr();
    Evaluated({file}, true);
    return ::testing::internal::GetCapturedStderr();
  };
  options_.selection.validation_fraction = 0.1;
  EXPECT_EQ(log_of(large_).find("WARNING"), std::string::npos);
  WriteBinpack(other_, std::vector(large_entries_.rbegin(), large_entries_.rend()));
  EXPECT_NE(log_of(other_).find("probably parts of games"), std::string::npos);
  options_.selection.validation_fraction = 1e-9;
  EXPECT_NE(log_of(large_).find("did not hold that game out"), std::string::npos);
}

TEST_F(Stream, KeepsValidationDataOutOfTraining) {
  WriteFile(other_, ReadFile(large_) + ReadFile(small_));
  options_.validation_data = {small_};
  TrainingData data = Open({other_});
  EXPECT_TRUE(SortedKeys(data.validation()) == SortedKeys(AsPositions(small_entries_)));
  EXPECT_TRUE(SortedKeys(Read(data, data.positions_per_pass())) ==
              SortedKeys(AsPositions(large_entries_)));
  EXPECT_FAILS(Open({small_}), small_ + ": nothing is left to train on");
}

TEST_F(Stream, HoldsOutSomethingOfTinyData) {
  WriteBinpack(other_, NumberedGames(2, 1));
  EXPECT_FALSE(Open({other_}).validation().empty());
  WriteBinpack(other_, NumberedGames(1, 1));
  TrainingData one_game = Open({other_});
  EXPECT_TRUE(one_game.validation().empty());
  EXPECT_EQ(Read(one_game, 1000).back().file, 0);
  EXPECT_FAILS(Evaluated({other_}, true), "holds nothing out");
}

TEST_F(Stream, EvaluatesInOrderAndFromPipes) {
  WriteBinpack(other_ + ".gz", large_entries_);
  for (const std::string& name : {large_, other_ + ".gz", "cat " + large_ + " |"}) {
    EXPECT_TRUE(Evaluated({name}) == AsPositions(large_entries_)) << name;
  }
  options_.selection.filter.random_fen_skipping = 1;
  EXPECT_TRUE(SortedKeys(Evaluated({large_, small_}, true)) ==
              SortedKeys(Open({large_, small_}).validation()));
}

TEST_F(Stream, FingerprintsContentRatherThanNames) {
  const uint64_t fingerprint = Open({small_}).Fingerprint();
  EXPECT_EQ(Open({"cat " + small_ + " |"}).Fingerprint(), fingerprint);
  std::vector<Entry> changed = small_entries_;
  changed.back().score ^= 1;
  WriteBinpack(small_, changed, 1000);
  EXPECT_NE(Open({small_}).Fingerprint(), fingerprint);
}

TEST_F(Stream, ScalesEachFilesScores) {
  options_.selection.score_scale = {"800", "100"};
  const Positions positions = Evaluated({large_, small_});
  EXPECT_EQ(positions[10].score, 5);
  EXPECT_EQ(positions.back().score, 4 * small_entries_.back().score);
}

TEST_F(Stream, FitsTheScaleThatPredictsTheResults) {
  std::vector<Entry> entries = large_entries_;
  Random random(1, "results");
  for (Entry& entry : entries) {
    entry.score = static_cast<int16_t>(random.Uniform(-600, 600));
    entry.result = random.Uniform() < Sigmoid(entry.score / 150.0) ? 1 : -1;
  }
  entries[0].score = 150;
  WriteBinpack(other_, entries);
  options_.selection.score_scale = {"fit"};
  EXPECT_NEAR(Evaluated({other_})[0].score, 400, 15);

  for (Entry& entry : entries) entry.result = 0;
  WriteBinpack(other_, entries);
  EXPECT_FAILS(Open({other_}), "no score scale fits");
}

TEST_F(Stream, NamesTheFileAtFault) {
  EXPECT_FAILS(Open({large_, other_}), other_);
  WriteFile(other_, "");
  EXPECT_FAILS(Open({large_, other_}), other_ + ", offset 0");
  WriteFile(other_, ReadFile(large_).substr(0, 30000));
  EXPECT_FAILS(Open({large_, other_}), "truncated");
  options_.selection.filter.early_fen_skipping = 1000;
  EXPECT_FAILS(Open({small_}), small_ + ": the filters kept none of");
  EXPECT_FAILS(Open({small_}), "--early-fen-skipping 100%");
}

TEST_F(Stream, ReportsCorruptionThatTheSampleMissed) {
  std::string bytes = ReadFile(large_) + ReadFile(large_) + ReadFile(large_);
  WriteFile(other_, bytes.replace(8, 8, 8, '\xff'));
  options_.selection.sample_size = {1};
  TrainingData data = Open({other_});
  EXPECT_FAILS(Read(data, 100000), other_ + ", offset 8");
}

TEST_F(Stream, RefusesOptionsThatDoNotFitTheFiles) {
  const TrainingDataOptions good = options_;
  options_.weights = {1};
  EXPECT_FAILS(Open({large_, small_}), "one weight for each of the 2 files");
  options_.weights = {1, -1};
  EXPECT_FAILS(Open({large_, small_}), "no negative weight");
  options_ = good;
  options_.selection.score_scale = {"1", "2", "3"};
  EXPECT_FAILS(Open({large_, small_}), "one for each of the 2 files, found 3");
  options_.selection.score_scale = {"auto"};
  EXPECT_FAILS(Open({large_}), "a positive number or 'fit'");
  options_ = good;
  options_.validation_data = {small_};
  options_.selection.validation_fraction = 0.1;
  EXPECT_FAILS(Open({large_}), "no effect");
  options_ = good;
  options_.selection.validation_fraction = 0;
  options_.validation_size = 5;
  EXPECT_FAILS(Open({large_}), "--validation-size has no effect");
}

TEST_F(Stream, PlansSmallBlocksFirstAndSpreadsEqualFiles) {
  WriteBinpack(other_, small_entries_);
  const DataFile one_chunk(other_);
  BlockPlan plan(std::vector<BlockPlan::Source>(100, {&one_chunk, 200000}), 4e6, 1);
  std::set<size_t> files;
  uint64_t block = 0;
  for (const int expected : {5, 5, 10, 20, 20, 20, 20}) {
    const std::vector<Piece> pieces = plan.Pieces(block++);
    EXPECT_NEAR(pieces.size(), expected, 2);
    for (const Piece& piece : pieces) EXPECT_TRUE(files.insert(piece.file).second);
  }
  EXPECT_EQ(files.size(), 100);
}

TEST_F(Stream, MakesABlockInPartsIfItsSizeWasUnderestimated) {
  constexpr int kCopies = 40;
  std::string bytes;
  for (int i = 0; i < kCopies; ++i) bytes += ReadFile(large_);
  WriteFile(other_, bytes);
  options_.selection.sample_size = {1};
  const DataSet data({other_}, {}, options_.selection, Model());
  const ValidationSet none(data, 0, 1);
  const BlockPlan plan({{&data.file(0), 10}}, 1e6, 1);
  BlockMaker maker(data, none, plan, 1);
  Block block;
  maker.MakeNext(block);
  const size_t first_part = block.positions.size();
  maker.MakeNext(block);
  EXPECT_EQ(block.number, 0);
  EXPECT_EQ(block.first_position, first_part);
  EXPECT_EQ(first_part + block.positions.size(), kCopies * large_entries_.size());

  // The second rank keeps its block until the first has dealt out both parts of its own.
  const DataCursor start = {0, first_part + block.positions.size() - 10};
  Positions expected(block.positions.end() - 10, block.positions.end());
  maker.MakeNext(block);
  expected.insert(expected.end(), block.positions.begin(), block.positions.begin() + 30);
  OnThreadRanks(2, [&](Ranks& ranks) {
    BlockMaker own_maker(data, none, plan, 1);
    PositionStream stream(own_maker, 1, {ranks});
    stream.Seek(start);
    Positions share(20);
    stream.Read(40, share);
    EXPECT_TRUE(std::ranges::equal(share, std::span(expected).subspan(20 * ranks.rank(), 20)));
  });
}

}  // namespace
}  // namespace hone::binpack
