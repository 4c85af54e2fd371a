#include "optim/schedule.h"

#include <cmath>

#include "support/parse_options.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

Schedule ScheduleOf(const std::string& line, int64_t steps, const OptionValues& defaults = {}) {
  return {ParseOptions<ScheduleOptions>(line, defaults), steps, 10};
}

void ExpectFactors(const std::string& line, int64_t steps,
                   const std::map<int64_t, double>& points) {
  const Schedule schedule = ScheduleOf("--schedule=" + line, steps);
  for (const auto& [done, factor] : points) {
    EXPECT_NEAR(schedule.Factor(done), factor, 1e-9 * factor) << line << " after " << done;
  }
}

TEST(ScheduleTest, Shapes) {
  ExpectFactors("constant --warmup-steps=4", 9, {{0, 0}, {1, 0.25}, {4, 1}, {8, 1}});
  ExpectFactors("step --rate-decay=0.5 --decay-epochs=2", 99, {{19, 1}, {20, 0.5}, {45, 0.25}});
  ExpectFactors("step", 9, {{2, 1}, {3, 0.1}, {8, 0.01}});
  ExpectFactors("exponential", 9, {{0, 1}, {4, 0.1}, {8, 0.01}});
  ExpectFactors("exponential --rate-decay=0.25 --decay-steps=4", 9, {{2, 0.5}, {8, 0.0625}});
  ExpectFactors("polynomial --final-rate-factor=0", 9, {{0, 1}, {4, 0.25}, {8, 0}});
  ExpectFactors("inverse-power --decay-steps=2", 9, {{0, 1}, {6, 0.5}});
  ExpectFactors("linear --final-rate-factor=0.2", 9, {{0, 1}, {2, 0.8}, {8, 0.2}});
  ExpectFactors("cosine --final-rate-factor=0.2", 7, {{0, 1}, {2, 0.8}, {3, 0.6}, {6, 0.2}});
  ExpectFactors("one-cycle", 100, {{0, 0.04}, {19, 1}, {59, 0.5004}, {99, 0.0008}});
  ExpectFactors("one-cycle --peak-fraction=0.3", 10, {{1, 0.52}, {2, 1}});
}

TEST(ScheduleTest, ChessCoachsSchedules) {
  ExpectFactors("piecewise --warmup-steps=8000 --rate-boundaries=800000 --rate-factors=0.125", 1e6,
                {{1, 2.5e-6 / 0.02}, {4000, 0.5}, {799999, 1}, {800000, 0.125}});
  ExpectFactors("cyclic --half-cycle-steps=2500", 1e6,
                {{0, 0.01}, {1250, 0.505}, {2500, 1}, {3750, 0.505}, {5000, 0.01}});
}

TEST(ScheduleTest, PiecewiseScalesWithTheDevices) {
  const Schedule schedule(
      ParseOptions<ScheduleOptions>(
          "--schedule=piecewise --warmup-steps=8000 --rate-boundaries=800000 --rate-factors=0.125"),
      700000, 10, /*devices=*/8);
  for (const auto& [done, rate] : {std::pair(0, 0.0), {500, 0.08}, {99999, 0.16}, {100000, 0.02}}) {
    EXPECT_DOUBLE_EQ(0.02 * schedule.Factor(done), rate) << done;
  }
}

TEST(ScheduleTest, MoreDevicesShortenACycleAndKeepItsRates) {
  const Schedule schedule(
      ParseOptions<ScheduleOptions>("--schedule=cyclic --half-cycle-steps=20000"), 50000, 10,
      /*devices=*/8);
  for (const auto& [done, rate] :
       {std::pair(0, 1e-5), {1250, 5.05e-4}, {2500, 1e-3}, {5000, 1e-5}}) {
    EXPECT_NEAR(1e-3 * schedule.Factor(done), rate, 1e-15) << done;
  }
}

TEST(ScheduleTest, FractionsFitTheRunAndGiveWayToSteps) {
  ExpectFactors("piecewise --warmup-fraction=0.1 --boundary-fractions=0.5:0.75 --rate-factors=3:2",
                40, {{0, 0}, {1, 0.25}, {19, 1}, {20, 3}, {29, 3}, {30, 2}});
  const OptionValues fitted = {{"schedule", "piecewise"},
                               {"warmup-fraction", "0.5"},
                               {"boundary-fractions", "0.5"},
                               {"rate-factors", "0.1"}};
  const Schedule given = ScheduleOf("--warmup-steps=0 --rate-boundaries=9", 10, fitted);
  EXPECT_EQ(given.Factor(0), 1);
  EXPECT_EQ(given.Factor(8), 1);
  EXPECT_GT(ScheduleOf("", 1, fitted).Factor(0), 0);
  EXPECT_FAILS(ScheduleOf("--boundary-fractions=1", 9, fitted), "shares below 1");
  EXPECT_FAILS(ScheduleOf("--warmup-steps=1 --warmup-fraction=0.1", 9), "has no effect");
}

TEST(ScheduleTest, EveryScheduleSurvivesTheShortestRuns) {
  for (const char* name : {"constant", "step", "exponential", "polynomial", "inverse-power",
                           "linear", "cosine", "one-cycle", "cyclic", "plateau"}) {
    for (int steps = 1; steps < 7; ++steps) {
      const Schedule schedule = ScheduleOf(std::string("--schedule=") + name, steps);
      for (int done = 0; done < steps; ++done) {
        EXPECT_TRUE(schedule.Factor(done) > 0 && schedule.Factor(done) <= 1) << name << steps;
      }
    }
  }
}

TEST(ScheduleTest, PlateauDropsAfterItsPatienceDownToItsFloor) {
  Schedule schedule = ScheduleOf(
      "--schedule=plateau --plateau-patience=1 --rate-decay=0.5 --final-rate-factor=0.3", 100);
  std::vector<double> factors;
  for (const double loss : {5.0, 6.0, 4.0, 4.0, 3.99999, 4.0, 4.0, 4.0, 4.0}) {
    schedule.Observe(loss);
    factors.push_back(schedule.Factor(0));
  }
  EXPECT_EQ(factors, (std::vector<double>{1, 1, 1, 1, 0.5, 0.5, 0.3, 0.3, 0.3}));
}

TEST(ScheduleTest, AModelsDefaultsBelongToItsOwnSchedule) {
  const OptionValues defaults = {{"schedule", "cosine"}, {"final-rate-factor", "0.5"}};
  EXPECT_DOUBLE_EQ(ScheduleOf("", 9, defaults).Factor(8), 0.5);
  EXPECT_DOUBLE_EQ(ScheduleOf("--schedule=linear", 9, defaults).Factor(8), 0.01);
  EXPECT_DOUBLE_EQ(ScheduleOf("--schedule=constant", 9, defaults).Factor(8), 1);
}

TEST(ScheduleTest, RefusesByName) {
  const auto parse = [](const std::string& line) { ScheduleOf("--schedule=" + line, 9); };
  EXPECT_FAILS(parse("constant --final-rate-factor=0.1"), "--final-rate-factor has no effect");
  EXPECT_FAILS(parse("cosine --rate-boundaries=3"), "--rate-boundaries has no effect");
  EXPECT_FAILS(parse("step --decay-steps=1 --decay-epochs=1"), "--decay-epochs has no effect");
  EXPECT_FAILS(parse("exponential --decay-steps=3"), "without --rate-decay");
  EXPECT_FAILS(parse("exponential --rate-decay=0.5 --final-rate-factor=0.1"), "with --rate-decay");
  EXPECT_FAILS(parse("exponential --final-rate-factor=0"), "cannot reach 0");
  EXPECT_FAILS(parse("piecewise --rate-boundaries=3:4 --rate-factors=1"), "found 2 and 1");
  EXPECT_FAILS(parse("piecewise --rate-boundaries=4:4 --rate-factors=1:2"), "rising");
}

}  // namespace
}  // namespace hone::testing
