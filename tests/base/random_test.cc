#include "base/random.h"

#include <gtest/gtest.h>

#include <array>
#include <map>
#include <set>

namespace hone::testing {
namespace {

TEST(RandomTest, StreamsDifferByEveryPartOfTheirKey) {
  std::set<uint64_t> draws;
  for (const uint64_t seed : {0, 1}) {
    for (const char* purpose : {"ab", "ba"}) {
      for (int i = 0; i < 100; ++i) {
        draws.insert(Random(seed, purpose).Bits(i));
        draws.insert(Random(seed, purpose).Fork(i / 10).Fork(i % 10).Next());
      }
    }
  }
  EXPECT_EQ(draws.size(), 800U);
}

TEST(RandomTest, DrawsHaveTheirDistributions) {
  constexpr int kDraws = 60000;
  Random random(1, "test");
  std::map<std::array<int, 3>, int> orders;
  double sum = 0;
  double squares = 0;
  for (int i = 0; i < kDraws; ++i) {
    std::array order = {0, 1, 2};
    random.Shuffle(std::span<int>(order));
    ++orders[order];
    const double value = random.Normal();
    sum += value;
    squares += value * value;
  }
  // Four standard deviations each.
  EXPECT_EQ(orders.size(), 6U);
  for (const auto& [order, count] : orders) EXPECT_NEAR(count, kDraws / 6.0, 370);
  EXPECT_NEAR(sum / kDraws, 0, 0.017);
  EXPECT_NEAR(squares / kDraws, 1, 0.024);
}

}  // namespace
}  // namespace hone::testing
