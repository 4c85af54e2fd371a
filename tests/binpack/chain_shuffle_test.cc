#include "binpack/chain_shuffle.h"

#include <algorithm>
#include <map>

#include "base/threads.h"
#include "binpack/chain_batch.h"
#include "binpack/decoder.h"
#include "binpack/interleaving.h"
#include "binpack/shuffled_runs.h"
#include "support/chains.h"
#include "support/random_games.h"
#include "support/testing.h"

namespace hone::binpack {
namespace {

using namespace hone::testing;

constexpr uint64_t kSmallMemory = 16 << 20;

ChainShuffleSummary Shuffle(const std::string& input, const std::string& name, uint64_t memory,
                            uint64_t seed) {
  Output output(name, IfExists::kFail);
  const auto summary = ShuffleChains(input, {.memory = {memory}, .temp_dir = ""}, seed, output);
  output.Commit();
  return summary;
}

// The two stages by themselves, which take budgets too small for a process.
std::vector<std::string> ShuffleInRuns(const std::string& path, uint64_t batch_bytes,
                                       uint64_t merge_bytes, uint64_t seed) {
  Input input(path);
  ChainBatch batch(input, ChainBatch::MemoryFor(batch_bytes));
  ShuffledRuns runs(FolderOf(path), 2);
  for (Progress progress("bytes", 0); batch.next_payload(); runs.Add(batch)) {
    batch.Fill(Random(seed, "batch").Fork(runs.count()), progress);
  }
  std::vector<std::string> chains;
  const auto split = [&](std::span<const uint8_t> piece) {
    for (ChunkDecoder decoder({piece, path}); !decoder.Done();) {
      const std::span<const uint8_t> chain = decoder.SkipChain().bytes;
      chains.emplace_back(chain.begin(), chain.end());
    }
  };
  runs.Merge(merge_bytes, Random(seed, "merge"), {split});
  return chains;
}

// Against equal counts.
double ChiSquare(const auto& counts, double trials) {
  const double expected = trials / counts.size();
  double sum = 0;
  for (const auto& [order, count] : counts) sum += std::pow(count - expected, 2) / expected;
  return sum;
}

TEST(ChainShuffleTest, EveryOrderIsEquallyLikelyAcrossRuns) {
  const TempDir dir;
  std::vector<Entry> entries(4, {.position = chess::Position::Start(), .move = {}});
  for (int i = 0; i < 4; ++i) entries[i].score = static_cast<int16_t>(i);
  WriteBinpack(dir / "in", entries, 1);
  constexpr int kTrials = 1200;
  std::map<std::vector<std::string>, int> counts;
  // Runs of three chains and of one.
  for (int seed = 0; seed < kTrials; ++seed) ++counts[ShuffleInRuns(dir / "in", 100, 8192, seed)];
  ASSERT_EQ(counts.size(), 24);
  EXPECT_LT(ChiSquare(counts, kTrials), 49.7);  // Exceeded once in 1000 by 23 degrees of freedom.
}

TEST(ChainShuffleTest, EveryInterleavingIsEquallyLikelyInRoundsOfAnySize) {
  constexpr int kTrials = 12'000;
  const std::vector<uint32_t> sorted = {0, 0, 0, 2, 3, 3};
  for (const size_t round_size : {1, 2, 5, 6}) {
    std::map<std::vector<uint32_t>, int> counts;
    for (int seed = 0; seed < kTrials; ++seed) {
      Interleaving interleaving({3, 0, 1, 2}, round_size, Random(seed, "merge"));
      std::vector<uint32_t> order;
      for (std::span<const uint32_t> round; !(round = interleaving.NextRound()).empty();)
        order.insert(order.end(), round.begin(), round.end());
      ASSERT_TRUE(std::ranges::is_permutation(order, sorted));
      ++counts[order];
    }
    ASSERT_EQ(counts.size(), 60);
    EXPECT_LT(ChiSquare(counts, kTrials), 98.3) << round_size;  // Once in 1000, with 59 degrees.
  }
}

TEST(ChainShuffleTest, ChainsMayBeLargerThanTheMergeBuffers) {
  const TempDir dir;
  WriteBinpack(dir / "in", RandomGames(200, 1), 1000);
  const std::vector<std::string> chains = Sorted(ReadChains(dir / "in"));
  for (const uint64_t merge_bytes : {8'000, 20'000, 1'000'000}) {
    EXPECT_EQ(Sorted(ShuffleInRuns(dir / "in", 3000, merge_bytes, 0)), chains) << merge_bytes;
  }
}

TEST(ChainShuffleTest, SpreadsEachPartOfALargeInputOverTheWholeOutput) {
  const TempDir dir;
  constexpr int kChains = 300'000;
  constexpr int kParts = 10;
  WriteNumberedChains(dir / "in", kChains);
  for (const uint64_t memory : {kSmallMemory, 8 * kSmallMemory}) {
    const std::string out = dir / std::to_string(memory);
    EXPECT_EQ(Shuffle(dir / "in", out, memory, 1).runs > 0, memory == kSmallMemory);
    const std::vector<std::string> chains = ReadChains(out);
    ASSERT_EQ(chains.size(), kChains);
    std::vector<bool> seen(kChains);
    std::vector<double> cells(kParts * kParts);
    for (int place = 0; place < kChains; ++place) {
      const int number = ChainNumber(chains[place]);
      seen.at(number) = true;
      ++cells[number * kParts / kChains * kParts + place * kParts / kChains];
    }
    EXPECT_EQ(seen, std::vector<bool>(kChains, true));
    for (const double count : cells) EXPECT_NEAR(count, 3000, 250);
    EXPECT_EQ(ReadFile(out).size(), ReadFile(dir / "in").size());
  }
}

TEST(ChainShuffleTest, DependsOnTheSeedButNotOnThreadsOrPipes) {
  const TempDir dir;
  WriteBinpack(dir / "part", RandomGames(300, 1), 5000);
  ShellOk(dir, "for i in {1..100}; do echo part; done | xargs cat >in");
  SetThreadCount(1);
  EXPECT_GT(Shuffle(dir / "in", dir / "one", kSmallMemory, 7).runs, 1);
  SetThreadCount(4);
  Shuffle("cat " + dir / "in" + " |", dir / "four", kSmallMemory, 7);
  Shuffle(dir / "in", dir / "other", kSmallMemory, 8);
  SetThreadCount(AvailableCores());
  EXPECT_TRUE(ReadFile(dir / "one") == ReadFile(dir / "four"));
  EXPECT_FALSE(ReadFile(dir / "one") == ReadFile(dir / "other"));
}

TEST(ChainShuffleTest, KeepsTheChainsOfReferenceFiles) {
  SKIP_WITHOUT_DATA();
  const TempDir dir;
  for (const std::string name : {"small", "dfrc-d4", "corner", "corner-2020-writer"}) {
    const std::string path = DataPath("chess/" + name + ".binpack");
    Shuffle(path, dir / name, kSmallMemory, 0);
    EXPECT_TRUE(Sorted(ReadChains(dir / name)) == Sorted(ReadChains(path))) << name;
  }
}

TEST(ChainShuffleTest, NamesTheMemoryThatALargeChunkNeeds) {
  const TempDir dir;
  const std::vector<Entry> entries(200'000, {.position = chess::Position::Start(), .move = {}});
  WriteBinpack(dir / "in", entries, kMaxPayloadBytes);
  for (const std::string& name : {dir / "in", "cat " + dir / "in" + " |"}) {
    EXPECT_FAILS(Shuffle(name, dir / "out", kSmallMemory, 0),
                 "offset 0: a chunk of 6800000 bytes needs --memory=19M");
  }
  EXPECT_EQ(Shuffle(dir / "in", dir / "out", 19 << 20, 0).chains, entries.size());
}

TEST(ChainShuffleTest, SkipsEmptyChunksButNeedsAnEntry) {
  const TempDir dir;
  const std::string empty("BINP\0\0\0\0", 8);
  WriteNumberedChains(dir / "part", 3);
  WriteFile(dir / "in", empty + ReadFile(dir / "part") + empty);
  EXPECT_EQ(Shuffle(dir / "in", dir / "out", kSmallMemory, 0).chains, 3);
  WriteFile(dir / "in", empty);
  EXPECT_FAILS(Shuffle(dir / "in", dir / "none", kSmallMemory, 0), "only empty chunks");
}

}  // namespace
}  // namespace hone::binpack
