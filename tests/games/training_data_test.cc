#include "games/training_data.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/threads.h"
#include "games/permutation.h"
#include "games/samples.h"
#include "support/policy_games.h"
#include "support/testing.h"

namespace hone::games {
namespace {

using namespace hone::testing;
using Samples = std::vector<Sample>;

Samples Draw(TrainingData& data, int steps, int64_t batch_size) {
  Samples samples;
  SampleBatch batch;
  for (int step = 0; step < steps; ++step) {
    data.Next(batch_size, batch);
    Append(batch, samples);
  }
  return samples;
}

Samples Validation(const TrainingData& data) {
  SampleBatch batch;
  data.ReadValidation(0, data.validation_positions(), batch);
  Samples samples;
  Append(batch, samples);
  return samples;
}

Samples Sorted(Samples samples) {
  std::sort(samples.begin(), samples.end());
  return samples;
}

class GamesTest : public ::testing::Test {
 protected:
  std::string Chunk(int number) const { return dir_ / fmt::format("{:03}.chunk", number); }
  void AddChunk(int number, int first, int count) {
    WriteChunk(Chunk(number), PolicyGames(first, count, true));
  }
  static Samples SamplesOf(GameRange range) {
    const TempDir other;
    WriteChunk(other / "a.chunk", PolicyGames(range.first, range.end - range.first, true));
    return Sorted(EverySample({other.path()}));
  }
  TrainingData Open(uint64_t seed = 1) const { return {{dir_.path()}, options_, seed}; }
  // Five games a step.
  void UseWindow() {
    options_.window = {.total_games = 60, .size = 15, .steps = 12, .interval = 2};
  }

  TempDir dir_;
  TrainingDataOptions options_;
};

TEST(Permute, IsABijectionWithUniformPlacesAndNeighbours) {
  for (const uint64_t size : {1, 2, 3, 16, 17, 1000}) {
    std::set<uint64_t> places;
    for (uint64_t i = 0; i < size; ++i) places.insert(Permute(i, size, Random(size, "key")));
    EXPECT_EQ(places.size(), size);
    EXPECT_EQ(*places.rbegin(), size - 1);
  }
  constexpr int kSize = 21;
  constexpr int kPairs = kSize * (kSize - 1);
  constexpr double kExpected = 200;
  std::map<uint64_t, int> counts;
  for (int seed = 0; seed < kPairs * kExpected; ++seed) {
    const Random key(seed, "key");
    ++counts[Permute(0, kSize, key) * kSize + Permute(1, kSize, key)];
  }
  double chi_squared = 0;
  for (const auto& [pair, count] : counts)
    chi_squared += std::pow(count - kExpected, 2) / kExpected;
  EXPECT_EQ(counts.size(), kPairs);
  EXPECT_LT(chi_squared, kPairs + 4 * std::sqrt(2 * kPairs));
}

TEST(Window, GrowsAndThenSlides) {
  WindowOptions window;
  window.total_games = 44'000'000;
  window.steps = 5'600'000;
  EXPECT_EQ(window.At(0), (GameRange{0, 78571}));
  EXPECT_EQ(window.At(9'999), (GameRange{0, 78571}));
  EXPECT_EQ(window.At(120'000), (GameRange{21428, 1021428}));
  EXPECT_EQ(window.At(9'000'000), (GameRange{43'000'000, 44'000'000}));
}

TEST_F(GamesTest, EachPassHasEveryPositionThatIsNotHeldOut) {
  AddChunk(1, 0, 25);
  AddChunk(2, 25, 15);
  options_.validation_fraction = 0.2;
  TrainingData data = Open();
  EXPECT_TRUE(data.has_search_values());
  const Samples first = Draw(data, 1, data.positions_per_pass());
  const Samples second = Draw(data, 1, data.positions_per_pass());
  EXPECT_FALSE(first == second);
  EXPECT_TRUE(Sorted(first) == Sorted(second));

  Samples held_out = Validation(data);
  EXPECT_TRUE(held_out == Validation(Open(2)));
  const Samples evaluated = EverySample({dir_.path()}, {{}, 0.2, true});
  EXPECT_FALSE(held_out == evaluated);
  EXPECT_TRUE(Sorted(held_out) == Sorted(evaluated));
  held_out.insert(held_out.end(), first.begin(), first.end());
  EXPECT_TRUE(Sorted(held_out) == SamplesOf({0, 40}));
}

TEST_F(GamesTest, BatchesDependOnTheSeedAndNotOnThreadsOrAResume) {
  for (int i = 0; i < 10; ++i) AddChunk(i, 3 * i, 3);
  SetThreadCount(1);
  TrainingData data = Open();
  const Samples start = Draw(data, 2, 200);
  const std::string cursor = data.Cursor();
  const Samples rest = Draw(data, 3, 200);
  SetThreadCount(5);
  TrainingData resumed = Open();
  resumed.Seek(cursor);
  EXPECT_TRUE(Draw(resumed, 3, 200) == rest);
  TrainingData other = Open(2);
  EXPECT_FALSE(Draw(other, 2, 200) == start);
  SetThreadCount(AvailableCores());

  EXPECT_EQ(resumed.Identity(), data.Identity());
  std::vector<Game> games = PolicyGames(0, 3, true);
  games[1].result = games[1].result == 0 ? 1 : 0;
  WriteChunk(Chunk(0), games);
  EXPECT_NE(Open().Identity(), data.Identity());
}

TEST_F(GamesTest, TheSharesOfRanksMakeUpTheBatch) {
  AddChunk(1, 0, 5);
  for (const int64_t count : {2, 200}) {
    TrainingData alone = Open();
    Draw(alone, 1, 7);
    const std::string start = alone.Cursor();
    const Samples whole = Draw(alone, 1, count);
    Samples shares;
    SampleBatch batch;
    for (int rank = 0; rank < 3; ++rank) {
      TrainingData data = Open();
      data.Seek(start);
      data.Next(count, {1, 1}, Ranks(rank, 3), batch);
      Append(batch, shares);
      EXPECT_EQ(data.Cursor(), alone.Cursor());
    }
    EXPECT_TRUE(shares == whole);
  }
}

TEST_F(GamesTest, NeverTrainsOnAGameThatItValidatesOn) {
  WriteChunk(Chunk(1), PolicyGames(0, 3, false));
  EXPECT_FALSE(Open().has_search_values());
  EXPECT_GT(Open().validation_positions(), 0);

  AddChunk(1, 0, 3);
  std::filesystem::create_directory(dir_ / "validation");
  WriteChunk(dir_ / "validation/a.chunk", PolicyGames(2, 4, true));
  TrainingData data = Open();
  EXPECT_TRUE(Sorted(Draw(data, 1, data.positions_per_pass())) == SamplesOf({0, 2}));
  EXPECT_TRUE(Sorted(Validation(data)) == SamplesOf({2, 6}));
  TrainingData globbed({Chunk(1), dir_ / "validation/"}, options_, 1);
  EXPECT_TRUE(Sorted(Draw(globbed, 1, globbed.positions_per_pass())) == SamplesOf({0, 2}));
  options_.validation_size = 7;
  EXPECT_EQ(Open().validation_positions(), 7);
  options_.validation_data = {Chunk(1)};
  EXPECT_FAILS(Open(), "found only games that are validated on");
}

TEST_F(GamesTest, AWindowCountsGamesAndFindsNewChunks) {
  AddChunk(1, 0, 7);
  AddChunk(2, 7, 25);
  UseWindow();
  options_.validation_fraction = 0;
  TrainingData data = Open();
  for (int step = 0; step < 12; ++step) {
    if (step == 4) AddChunk(3, 32, 28);
    Samples expected = SamplesOf(options_.window.At(step));
    const Samples drawn = Draw(data, 1, 2 * std::ssize(expected));
    EXPECT_TRUE(std::set(drawn.begin(), drawn.end()) == std::set(expected.begin(), expected.end()))
        << step;
  }
}

TEST_F(GamesTest, AWindowGoesByTheFirstStepOfABatchAndNeverMovesBack) {
  AddChunk(1, 0, 60);
  UseWindow();
  options_.validation_fraction = 0;
  std::string cursor = Open().Cursor();
  for (const auto& [steps, window_step] :
       {std::pair(Share{0, 3}, 0), {{3, 3}, 3}, {{6, 1}, 6}, {{5, 5}, 6}, {{10, 5}, 10}}) {
    TrainingData data = Open();
    data.Seek(cursor);
    const Samples expected = SamplesOf(options_.window.At(window_step));
    SampleBatch batch;
    data.Next(2 * std::ssize(expected), steps, Ranks::Alone(), batch);
    Samples drawn;
    Append(batch, drawn);
    EXPECT_TRUE(std::set(drawn.begin(), drawn.end()) == std::set(expected.begin(), expected.end()))
        << steps.first;
    cursor = data.Cursor();
  }
}

TEST_F(GamesTest, AWindowResumesOverNewChunksButNotChangedOnes) {
  for (int i = 0; i < 10; ++i) AddChunk(i, 4 * i, 4);
  WriteFile(Chunk(10), "half written");
  UseWindow();
  TrainingData stage = Open();
  Draw(stage, 8, 50);
  const std::string cursor = stage.Cursor();
  std::filesystem::remove(Chunk(10));
  TrainingData starved = Open();
  starved.Seek(cursor);
  EXPECT_FAILS(Draw(starved, 1, 50), "expected 50 games for the window [35, 50), found 40");

  AddChunk(10, 40, 20);
  TrainingData whole = Open();
  TrainingData resumed = Open();
  EXPECT_EQ(resumed.Identity(), stage.Identity());
  Draw(whole, 8, 50);
  resumed.Seek(cursor);
  for (int step = 8; step < 12; ++step) {
    EXPECT_GT(resumed.validation_positions(), 0);
    EXPECT_TRUE(Validation(resumed) == Validation(whole));
    EXPECT_TRUE(Draw(resumed, 1, 50) == Draw(whole, 1, 50));
  }

  WriteFile(Chunk(4), "behind the window, so never opened again");
  Open().Seek(cursor);
  for (const int number : {6, 1}) {
    AddChunk(number, 100, 4);
    EXPECT_FAILS(Open().Seek(cursor), Chunk(number) + ": expected what the run has read");
  }
}

TEST_F(GamesTest, AWindowResumesOverAValidationFolderThatHasGrown) {
  AddChunk(1, 0, 20);
  std::filesystem::create_directory(dir_ / "validation");
  WriteChunk(dir_ / "validation/a.chunk", PolicyGames(100, 2, true));
  UseWindow();
  const OptionValues identity = Open().Identity();
  WriteChunk(dir_ / "validation/b.chunk", PolicyGames(102, 2, true));
  EXPECT_EQ(Open().Identity(), identity);
}

TEST_F(GamesTest, RefusesOptionsThatWouldNotAct) {
  AddChunk(1, 0, 3);
  options_.window.size = 5;
  EXPECT_FAILS(Open(), "need --window-total-games");
  options_.window.total_games = 3;
  EXPECT_FAILS(Open(), "needs --window-steps");
  EXPECT_FAILS(TrainingData({"true |"}, options_, 0, 10), "not the pipe");
  EXPECT_FAILS(EverySample({dir_.path()}, {{}, 0.1, false}), "no effect without --held-out");
}

}  // namespace
}  // namespace hone::games
