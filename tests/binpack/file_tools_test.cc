#include <map>
#include <set>

#include "base/threads.h"
#include "binpack/chain_shuffle.h"
#include "binpack/file_filter.h"
#include "binpack/game_reader.h"
#include "binpack/seen_positions.h"
#include "binpack/split.h"
#include "binpack/statistics.h"
#include "chess/notation.h"
#include "support/chains.h"
#include "support/parse_options.h"
#include "support/random_games.h"
#include "support/testing.h"

namespace hone::binpack {
namespace {

using namespace hone::testing;
using Entries = std::vector<Entry>;
using Words = std::vector<std::string>;

Entries Unmarked(Entries entries) {
  std::erase_if(entries, [](const Entry& entry) { return entry.score == kSkippedScore; });
  return entries;
}

// Games in many chains each. The score of an entry is the number of its game.
Entries BrokenGames(int games) {
  Random random(1, "broken");
  Entries entries;
  for (int game = 0; game < games; ++game) {
    for (Entry entry : RandomGame(random)) {
      entry.score = static_cast<int16_t>(game);
      if (entry.ply == 0 || random.Below(4) != 0) entries.push_back(entry);
    }
  }
  return entries;
}

class FileTools : public ::testing::Test {
 protected:
  void SetUp() override { SetThreadCount(4); }
  void TearDown() override { SetThreadCount(AvailableCores()); }

  FileFilterSummary RunFilter(const Words& words, const std::string& input = "") {
    Output output(out_, IfExists::kReplace);
    const auto summary =
        FilterFile(input.empty() ? in_ : input, ParseWords<FileFilterOptions>(words), 0, output);
    output.Commit();
    return summary;
  }

  std::vector<Entries> RunSplit(const Words& words, int count, uint64_t seed = 0) {
    std::vector<std::unique_ptr<Output>> outputs(count);
    for (int i = 0; i < count; ++i) {
      outputs[i] = std::make_unique<Output>(dir_ / std::to_string(i), IfExists::kReplace);
    }
    const auto options = ParseWords<SplitOptions>(words);
    options.Check(count);
    SplitFile(in_, options, seed, outputs);
    std::vector<Entries> parts;
    for (const auto& output : outputs) {
      output->Commit();
      parts.push_back(ReadBinpack(output->name()));
    }
    return parts;
  }

  const TempDir dir_;
  const std::string in_ = dir_ / "in";
  const std::string out_ = dir_ / "out";
};

TEST_F(FileTools, FilterKeepsWhatTrainingKeepsInWholeChains) {
  const Entries entries = RandomGames(300, 1);
  WriteBinpack(in_, entries, 2000);
  const Filter filter(FilterOptions().Rules());
  Entries expected = entries;
  Filter::GameState game = {kFixedDraws};
  std::erase_if(expected, [&](const Entry& entry) { return filter.Judge(entry, game) != kKept; });
  const FileFilterSummary summary = RunFilter({"--filter=bullet"});
  EXPECT_TRUE(Unmarked(ReadBinpack(out_)) == expected);
  EXPECT_EQ(ReadBinpack(out_).size(), expected.size() + summary.marked);
  EXPECT_LE(ReadChains(out_).size(), 303);
}

TEST_F(FileTools, FilterIsSmallerThanBreakingOrMarkingEverywhere) {
  const Entries entries = RandomGames(300, 1);
  WriteBinpack(in_, entries, 2000);
  RunFilter({"--random-fen-skipping=8"});
  const std::string bytes = ReadFile(out_);
  const Entries kept = Unmarked(ReadBinpack(out_));
  Entries marked = entries;
  size_t next = 0;
  for (Entry& entry : marked) {
    next < kept.size() && entry == kept[next] ? ++next : entry.score = kSkippedScore;
  }
  ASSERT_EQ(next, kept.size());
  for (const Entries& other : {kept, marked}) {
    WriteBinpack(dir_ / "other", other);
    EXPECT_LT(bytes.size(), ReadFile(dir_ / "other").size());
  }
  SetThreadCount(1);
  RunFilter({"--random-fen-skipping=8"}, "cat " + in_ + " |");
  EXPECT_TRUE(ReadFile(out_) == bytes);
  EXPECT_FAILS(RunFilter({"--early-fen-skipping=1000"}), "kept none");
}

TEST_F(FileTools, FilterStartsNoChainBeyondTheLastPlyOfAStem) {
  Entries entries = RandomGames(1, 3);
  for (Entry& entry : entries) entry.ply += kMaxStemPly - 2;
  for (size_t i = 0; i + 1 < entries.size(); ++i) entries[i].score = kSkippedScore;
  WriteBinpack(in_, entries);
  RunFilter({});
  EXPECT_TRUE(ReadBinpack(out_) == Entries(entries.begin() + 2, entries.end()));
}

TEST_F(FileTools, FilterKeepsTheSharesOfNnuePytorch) {
  SKIP_WITHOUT_DATA();
  const std::string small = DataPath("chess/small.binpack");
  RunFilter({"--filter=nnue-pytorch"}, small);
  EXPECT_NEAR(100.0 * Unmarked(ReadBinpack(out_)).size() / 434921, 7.5, 0.2);
  RunFilter({"--filter=nnue-pytorch", "--random-fen-skipping=10"}, small);
  EXPECT_NEAR(100.0 * Unmarked(ReadBinpack(out_)).size() / 434921, 0.68, 0.04);
}

TEST_F(FileTools, FilterKeepsTheFirstOfEachPosition) {
  Entries entries = RandomGames(200, 1);
  for (const Entry& entry : RandomGames(300, 1)) entries.push_back(entry);
  WriteBinpack(in_, entries, 2000);
  std::set<std::string> seen;
  const size_t repeats = std::erase_if(entries, [&](Entry entry) {
    entry.position.set_fifty_move_counter(0);
    return !seen.insert(chess::ToFen(entry.position)).second;
  });
  EXPECT_EQ(RunFilter({"--remove-duplicates"}).duplicates, repeats);
  EXPECT_TRUE(Unmarked(ReadBinpack(out_)) == entries);
}

TEST(SeenPositions, IsExactToItsCapacityAndThenLosesNothingNew) {
  SeenPositions seen(1 << 20);
  Random random(1, "hashes");
  const auto repeats = [&](std::vector<uint64_t> hashes) {
    seen.ZeroRepeats(hashes);
    return std::ranges::count(hashes, 0);
  };
  std::vector<uint64_t> hashes(seen.capacity());
  EXPECT_GE(hashes.size(), (1 << 20) / 12 - 4);
  for (uint64_t& hash : hashes) hash = random.Next();
  EXPECT_EQ(repeats(hashes), 0);
  EXPECT_EQ(repeats(hashes), hashes.size());
  EXPECT_EQ(seen.forgotten(), 0);
  for (uint64_t& hash : hashes) hash = random.Next();
  EXPECT_EQ(repeats(hashes), 0);
  EXPECT_EQ(seen.forgotten(), hashes.size());
}

TEST_F(FileTools, SalvageRescuesEveryGoodChunk) {
  Words chunks;
  for (int i = 0; i < 4; ++i) {
    WriteBinpack(in_, RandomGames(20, i));
    chunks.push_back(ReadFile(in_));
  }
  WriteFile(in_, chunks[0] + chunks[2] + chunks[3]);
  const Entries expected = ReadBinpack(in_);
  const auto changed = [&](size_t offset, const std::string& bytes) {
    return std::string(chunks[1]).replace(offset, bytes.size(), bytes);
  };
  const Words damaged = {changed(0, "X"),           changed(4, "\x01\x01"),
                         changed(5, "\x30"),        changed(6, "\x70"),
                         changed(7, "\x7f"),        changed(900, std::string(300, '\xff')),
                         chunks[1].substr(0, 1000), "BIN",
                         std::string(100'000, '\0')};
  for (const std::string& bad : damaged) {
    for (const std::string& bytes : {Join(Words{bad, chunks[0], chunks[2], chunks[3]}, ""),
                                     Join(Words{chunks[0], bad, chunks[2], chunks[3], bad}, "")}) {
      WriteFile(in_, bytes);
      EXPECT_FAILS(RunFilter({}), "offset");
      EXPECT_EQ(RunFilter({"--salvage"}).lost_bytes,
                bytes.size() - chunks[0].size() - chunks[2].size() - chunks[3].size());
      EXPECT_TRUE(ReadBinpack(out_) == expected);
    }
    WriteFile(in_, bad);
    EXPECT_FAILS(RunFilter({"--salvage"}), "no good chunk");
  }
}

TEST_F(FileTools, AHugeChunkIsTakenInSlices) {
  WriteBinpack(in_, RandomGames(100, 1));
  std::string payload;
  while (payload.size() <= kLargestUsualPayloadBytes) payload += ReadFile(in_).substr(8);
  const auto size = static_cast<uint32_t>(payload.size());
  WriteFile(in_, "BINP" + std::string(reinterpret_cast<const char*>(&size), 4) + payload);
  EXPECT_EQ(GatherStatistics(in_).chunks, 1);
  for (const Words& words : {Words(), Words{"--salvage"}}) {
    RunFilter(words);
    EXPECT_TRUE(Join(ReadChunks(out_), "") == payload);
  }
}

std::set<int> GamesOf(const Entries& entries) {
  std::set<int> games;
  for (const Entry& entry : entries) games.insert(entry.score);
  return games;
}

TEST_F(FileTools, SplitDealsWholeGamesEvenAcrossChunks) {
  const Entries entries = BrokenGames(400);
  WriteBinpack(in_, entries, 2000);
  const std::vector<Entries> parts = RunSplit({"--fractions=3:1"}, 2);
  const std::set<int> second = GamesOf(parts[1]);
  EXPECT_NEAR(second.size(), 100, 30);
  std::vector<Entries> expected(2);
  for (const Entry& entry : entries) expected[second.count(entry.score)].push_back(entry);
  EXPECT_TRUE(parts == expected);
  EXPECT_NE(GamesOf(RunSplit({"--fractions=3:1"}, 2, 1)[1]), second);
}

TEST_F(FileTools, SplitCutsAtCounts) {
  WriteBinpack(in_, BrokenGames(40), 2000);
  const std::vector<Entries> parts = RunSplit({"--games=2:3"}, 3);
  EXPECT_EQ(GamesOf(parts[0]), (std::set{0, 1}));
  EXPECT_EQ(GamesOf(parts[1]), (std::set{2, 3, 4}));
  EXPECT_EQ(GamesOf(parts[2]).size(), 35);
  EXPECT_TRUE(RunSplit({fmt::format("--positions={}", parts[0].size() - 1)}, 2)[0] == parts[0]);
  EXPECT_FAILS(RunSplit({"--games=40"}, 2), "has only 40 games");
  EXPECT_FAILS(RunSplit({"--games=1:1"}, 2), "each output but the last");
  EXPECT_FAILS(RunSplit({"--fractions=1:0"}, 2), "positive");
  EXPECT_FAILS(RunSplit({"--fractions=1:1", "--games=1"}, 2), "only one of");
}

TEST_F(FileTools, ShuffleKeepsTheChainsOfAGameTogether) {
  WriteBinpack(in_, BrokenGames(100));
  Output output(out_, IfExists::kFail);
  ShuffleChains(in_, {}, 0, output);
  output.Commit();
  std::vector<int> order;
  for (const Entry& entry : ReadBinpack(out_)) {
    if (order.empty() || order.back() != entry.score) order.push_back(entry.score);
  }
  EXPECT_EQ(order.size(), 100);
  EXPECT_FALSE(std::ranges::is_sorted(order));
}

TEST_F(FileTools, StatisticsCountEveryEntry) {
  Entries entries = RandomGames(100, 1);
  entries[3].score = kSkippedScore;
  WriteBinpack(in_, entries, 2000);
  const FilterRules rules = FilterOptions().Rules();
  const Statistics found = GatherStatistics(in_, {&rules, 1});
  const auto count = [&](auto test) { return std::ranges::count_if(entries, test); };
  const Histograms& bins = found.histograms;
  EXPECT_EQ(bins.results[2],
            count([](const Entry& e) { return e.result == (e.ply % 2 == 0 ? 1 : -1); }));
  EXPECT_EQ(bins.scores[10], count([](const Entry& e) { return e.score >= -200 && e.score < 0; }));
  EXPECT_EQ(bins.scores.back(), count([](const Entry& e) { return e.score >= 2000; }) - 1);
  EXPECT_EQ(bins.pieces[30], count([](const Entry& e) { return e.position.PieceCount() == 30; }));
  EXPECT_EQ(bins.plies[1], count([](const Entry& e) { return e.ply >= 20 && e.ply < 40; }));
  EXPECT_EQ(found.verdicts.at(0).of, RunFilter({"--filter=bullet"}).verdicts.of);
}

TEST_F(FileTools, RejectingEarlyKeepsTheSamePositions) {
  Entries entries = RandomGames(1000, 1);
  for (size_t i = 0; i < entries.size(); i += 7) entries[i].score = 0;
  WriteBinpack(in_, entries);
  ChunkReader file(in_);
  std::vector<uint8_t> buffer;
  ChunkView chunk;
  ASSERT_TRUE(file.Next(buffer, chunk));
  const Filter filter = FitFilter(
      ParseWords<FilterOptions>({"--filter=nnue-pytorch", "--random-fen-skipping=3"}).Rules(),
      {&chunk, 1});
  std::map<bool, std::vector<TrainingPosition>> kept;
  std::map<bool, VerdictCounts> verdicts;
  for (const bool explain_all : {false, true}) {
    GameReader reader(filter, kFixedDraws, explain_all);
    reader.Read(chunk, [&](const FilteredGame& game) {
      std::ranges::copy(game.positions, std::back_inserter(kept[explain_all]));
    });
    verdicts[explain_all] = reader.verdicts();
  }
  EXPECT_GT(kept[true].size(), 100);
  EXPECT_TRUE(kept[false] == kept[true]);
  EXPECT_GT(verdicts[false].unexplained, entries.size() / 2);
  EXPECT_EQ(verdicts[false].Total(), entries.size());
  EXPECT_NEAR(verdicts[false].Share(kRandomSkip), verdicts[true].Share(kRandomSkip), 0.04);
}

}  // namespace
}  // namespace hone::binpack
