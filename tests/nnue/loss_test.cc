#include <cmath>

#include "nnue/loss_support.h"
#include "support/random_nets.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

nnue::LossOptions MasterLoss(const std::string& options) {
  return ParseLoss(ParseArchitecture("--style=stockfish-master"), options);
}

nnue::LambdaSequence Lambdas(const std::string& options) {
  return {MasterLoss(options).lambda(), 1};
}

TEST(NnueLoss, MatesBecomeLargeScores) {
  const nnue::Loss loss = MasterLoss("--out-scaling=5000").loss();
  const auto plain = [&](float score) { return loss.data_curve(score).value; };
  EXPECT_FLOAT_EQ(loss.Promised(32001), plain(8000));
  EXPECT_FLOAT_EQ(loss.Promised(-31998), plain(-6890));
  EXPECT_FLOAT_EQ(loss.Promised(31755), plain(4000));
  EXPECT_FLOAT_EQ(loss.Promised(31754), plain(31754));
  EXPECT_FALSE(ParseLoss(ParseArchitecture("--style=stockfish"), "").loss().remaps_mates);
}

TEST(NnueLoss, TheBumpIsTwoHalfCosines) {
  auto lambdas =
      Lambdas("--end-lambda=0.9 --lambda-cycle-delta=-0.3 --lambda-cycle-warmup-pct=0.2");
  for (const auto& [progress, lambda] :
       {std::pair{0., 1.}, {0.1, 0.84}, {0.2, 0.68}, {0.6, 0.79}, {1., 0.9}}) {
    EXPECT_NEAR(lambdas.Next(progress).Of(0), lambda, 1e-6) << progress;
  }
  EXPECT_EQ(Lambdas("--lambda-cycle-delta=0.3").Next(0.25).Of(0), 1);
  EXPECT_EQ(Lambdas("--jitter-lambda-sample=0.1 --lambda-cycle-jitter").Next(0).jitter, 0);
}

TEST(NnueLoss, JitterHasItsDeviationAndCorrelation) {
  constexpr int kDraws = 40000;
  auto lambdas = Lambdas(
      "--lambda=0.5 --jitter-lambda-sample=0.02 --jitter-lambda-batch=0.05 "
      "--jitter-decay-lambda-batch=0.8");
  double samples = 0;
  double batches = 0;
  double neighbours = 0;
  double last = 0;
  for (int i = 0; i < kDraws; ++i) {
    const nnue::Lambda lambda = lambdas.Next(0);
    const double noise = lambda.mean - 0.5;
    samples += std::pow(lambda.Of(1) - lambda.Of(2), 2) / 2;
    batches += noise * noise;
    neighbours += noise * std::exchange(last, noise);
  }
  EXPECT_NEAR(std::sqrt(samples / kDraws), 0.02, 0.001);
  EXPECT_NEAR(std::sqrt(batches / kDraws), 0.05, 0.002);
  EXPECT_NEAR(neighbours / batches, 0.8, 0.02);

  const float next = lambdas.Next(0).Of(7);
  lambdas.Seek(kDraws);
  EXPECT_EQ(lambdas.Next(0).Of(7), next);
}

TEST(NnueLoss, OptionsThatWouldNotActAreRefused) {
  EXPECT_FAILS(MasterLoss("--w2=1").loss(), "--w2 has no effect");
  for (const char* option : {"--jitter-decay-lambda-batch=0.9", "--lambda-cycle-jitter",
                             "--lambda-cycle-warmup-pct=0.5"}) {
    EXPECT_FAILS(MasterLoss(option).lambda(), "has no effect");
  }
}

TEST(NnueLoss, ARunIsKnownByTheOptionsItUses) {
  EXPECT_FALSE(MasterLoss("").Identity().contains("w1"));
  for (const char* option :
       {"--w1=1", "--jitter-lambda-batch=0.1", "--quantisation-aware=false", "--pow-exp=2"}) {
    EXPECT_NE(MasterLoss(option).Identity(), MasterLoss("").Identity()) << option;
  }
}

}  // namespace
}  // namespace hone::testing
