#include "chess/match.h"

#include <gtest/gtest.h>

#include <cmath>

namespace hone::chess {
namespace {

TEST(MatchScore, GivesEloWithAnIntervalOverPairs) {
  MatchScore score;
  for (int i = 0; i < 5000; ++i) {
    score.AddPair(2, 2);
    score.AddPair(2, 0);
  }
  // The share is 0.75 with a standard error of 0.25 / 100.
  const EloEstimate estimate = score.Elo();
  EXPECT_NEAR(estimate.elo, 190.85, 0.01);
  EXPECT_NEAR(estimate.low, 186.34, 0.02);
  EXPECT_NEAR(estimate.high, 195.42, 0.02);
}

TEST(MatchScore, IsNotCertainAfterAFewWins) {
  MatchScore score;
  for (int i = 0; i < 3; ++i) score.AddPair(2, 2);
  EXPECT_EQ(score.Elo().elo, INFINITY);
  EXPECT_LT(score.Elo().low, 100);
}

}  // namespace
}  // namespace hone::chess
