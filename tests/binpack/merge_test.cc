#include "binpack/merge.h"

#include <algorithm>
#include <set>

#include "binpack/statistics.h"
#include "support/chains.h"
#include "support/random_games.h"
#include "support/testing.h"

namespace hone::binpack {
namespace {

using namespace hone::testing;

class MergeTest : public ::testing::Test {
 protected:
  MergeTest() {
    WriteBinpack(a_, RandomGames(300, 1), 500);
    WriteBinpack(b_, RandomGames(100, 2), 500);
  }

  std::vector<MergedInput> Run(const std::vector<std::string>& inputs, const MergeOptions& options,
                               uint64_t seed = 0) {
    Output output(out_, IfExists::kReplace);
    const std::vector<MergedInput> merged = Merge(inputs, options, seed, output);
    output.Commit();
    return merged;
  }

  // The output's chunks that came from `input`, in order.
  std::vector<std::string> ChunksFrom(const std::string& input) const {
    const std::vector<std::string> own = Sorted(ReadChunks(input));
    std::vector<std::string> chunks = ReadChunks(out_);
    std::erase_if(chunks,
                  [&](const auto& chunk) { return !std::ranges::binary_search(own, chunk); });
    return chunks;
  }

  TempDir dir_;
  const std::string a_ = dir_ / "a";
  const std::string b_ = dir_ / "b";
  const std::string out_ = dir_ / "out";
};

TEST_F(MergeTest, KeepsEveryChunkOnceAndInOrder) {
  Run({a_, b_}, {});
  EXPECT_EQ(ChunksFrom(a_), ReadChunks(a_));
  EXPECT_EQ(ChunksFrom(b_), ReadChunks(b_));
  EXPECT_EQ(ReadFile(out_).size(), ReadFile(a_).size() + ReadFile(b_).size());
}

TEST_F(MergeTest, InputsAdvanceInStep) {
  Run({a_, b_}, {});
  const std::vector<std::string> of_b = Sorted(ReadChunks(b_));
  const double a_bytes = ReadFile(a_).size();
  const double b_bytes = ReadFile(b_).size();
  double lead = 0;
  for (const std::string& chunk : ReadChunks(out_)) {
    lead += (chunk.size() + 8) / (std::ranges::binary_search(of_b, chunk) ? -b_bytes : a_bytes);
    ASSERT_LT(std::abs(lead), 1000 / b_bytes + 1000 / a_bytes);  // A chunk of each.
  }
}

TEST_F(MergeTest, TheSeedDecidesTheOrder) {
  std::set<std::string> outputs;
  for (const uint64_t seed : {1, 2, 1}) {
    Run({a_, b_}, {}, seed);
    outputs.insert(ReadFile(out_));
  }
  EXPECT_EQ(outputs.size(), 2);
}

TEST_F(MergeTest, WeightsRepeatTheScarceInputUntilTheOtherEnds) {
  const std::vector<MergedInput> merged = Run({a_, b_}, {.weights = {1, 3}});
  EXPECT_EQ(ChunksFrom(a_), ReadChunks(a_));
  const std::vector<std::string> once = ReadChunks(b_);
  const std::vector<std::string> repeated = ChunksFrom(b_);
  for (size_t i = 0; i < repeated.size(); ++i) ASSERT_EQ(repeated[i], once[i % once.size()]);
  const double share_of_a = 1.0 * ReadFile(a_).size() / ReadFile(out_).size();
  EXPECT_NEAR(share_of_a, 0.25, 0.002);
  EXPECT_DOUBLE_EQ(merged[0].share, share_of_a);
  EXPECT_EQ(merged[0].passes, 1);
}

TEST_F(MergeTest, WeightsCanCountPositions) {
  WriteNumberedChains(dir_ / "lone", 200);
  Run({a_, dir_ / "lone"}, {.weights = {1, 1}, .weight_unit = WeightUnit::kPositions});
  EXPECT_NEAR(1.0 * GatherStatistics(a_).entries / GatherStatistics(out_).entries, 0.5, 0.02);
}

TEST_F(MergeTest, SpooledInputsGiveTheSameOutput) {
  const MergeOptions options = {.weights = {2, 5}, .weight_unit = WeightUnit::kPositions};
  Run({a_, b_}, options);
  const std::string expected = ReadFile(out_);
  Run({"cat " + a_ + " |", "cat " + b_ + " |"}, options);
  EXPECT_EQ(ReadFile(out_), expected);
}

TEST_F(MergeTest, RefusesBadWeights) {
  EXPECT_FAILS(Run({a_, b_}, {.weights = {1}}), "one for each of the 2 inputs");
  EXPECT_FAILS(Run({a_, b_}, {.weights = {1, 0}}), "above 0");
  EXPECT_FAILS(Run({a_, b_}, {.weights = {1, 1e12}}), "not enough space");
  EXPECT_FAILS(Run({a_, b_}, {.weights = {1e-300, 1e300}}), "no disk holds");
}

}  // namespace
}  // namespace hone::binpack
