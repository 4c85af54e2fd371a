#include <algorithm>
#include <cmath>
#include <numeric>

#include "network_rig.h"
#include "plain_network.h"
#include "support/testing.h"

namespace hone::policy {
namespace {

using plain::Values;

double KernelSquares(const Model& model) {
  double sum = 0;
  for (const auto& [name, values] : plain::TensorsOf(model)) {
    if (name.ends_with(kKernel))
      sum += std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
  }
  return sum;
}

TEST(PolicyArchitectureTest, HasThePublishedSizes) {
  const Layout teacher = Architecture{19, 256, 256}.layout();
  const Layout student = Architecture{8, 128, 128}.layout();
  EXPECT_EQ(teacher.TrainedWeights(), 23'327'823);
  EXPECT_EQ(student.TrainedWeights(), 2'663'503);
  EXPECT_EQ(teacher.segments().size(), 220);
  EXPECT_EQ(student.segments().size(), 110);
  for (const Segment& segment : student.segments()) {
    EXPECT_EQ(segment.decay, segment.name.ends_with("/kernel_0") ? 1 : 0) << segment.name;
  }
}

TEST(PolicyArchitectureTest, StartsAsPublished) {
  const Model model = NewModel({8, 128, 128}, 1);
  EXPECT_NEAR(1e-4 * KernelSquares(model), 0.49, 0.01);
  const float cut = 2 * std::sqrt(2.0 / (9 * 128)) / 0.8796;
  EXPECT_NEAR(std::ranges::max(model["residual_7/conv2d_1_128/kernel_0"]), cut, cut / 100);
  EXPECT_NEAR(std::ranges::max(model["value/dense_128/kernel_0"]), std::sqrt(6.0 / 192), 1e-3);
  EXPECT_EQ(model["tower/batchnorm/gamma_0"].back(), 1);
  EXPECT_EQ(model["tower/batchnorm/moving_variance_0"].back(), 1);
  EXPECT_EQ(model["OutputPolicy/bias_0"].back(), 0);
}

TEST(PolicyArchitectureTest, RefusesBadHeaders) {
  EXPECT_FAILS(Architecture::FromHeader({"nnue", {}}, "m"), "m: expected a policy network");
  EXPECT_FAILS(Architecture::FromHeader({"policy", {{"blocks", "0"}}}, "m"), "bad architecture");
}

// One position in which only four moves are possible. Their order in memory is not their own.
class PolicyLossTest : public testing::DeviceTest {
 protected:
  static constexpr std::array kMoves = {63, 64, 4038, 4671};

  Buffer<float> Logits(const std::vector<float>& of_moves) {
    std::vector<float> logits(kLogitColumns, -1e4);
    for (size_t i = 0; i < kMoves.size(); ++i) logits[ColumnOfMove(kMoves[i])] = of_moves[i];
    return {device(), logits};
  }

  // `teacher` may be empty.
  Values Score(const std::vector<float>& student, const std::vector<float>& teacher,
               const std::vector<float>& shares) {
    games::SampleBatch samples = {{{}}, {{0, 0, 1, 0, 4}}, {}};
    for (const int i : {1, 3, 0, 2}) samples.policy.push_back({kMoves[i], shares[i]});
    DeviceBatch batch(device(), 1);
    batch.Send(samples);
    const Buffer<float> zeros(device(), kLogitColumns);
    const auto outputs = [&](const Buffer<float>& logits) {
      return Outputs{Matrix::Of(logits.data(), 1, kLogitColumns), zeros.data(),
                     Matrix::Of(zeros.data(), kValueHeads, 1)};
    };
    const Buffer<float> own = Logits(student);
    const Buffer<float> other = Logits(teacher.empty() ? student : teacher);
    const Outputs taught = outputs(other);
    const Buffer<float> gradients(device(), kLogitColumns);
    const Buffer<double> metrics(device(), Metric::kCountWithTeacher);
    const Loss loss(device(), {}, 1);
    loss.Add(batch, outputs(own), teacher.empty() ? nullptr : &taught, metrics.data(),
             {outputs(gradients).products, {}});
    gradients_ = gradients.Download();
    return metrics.Download();
  }

  std::vector<float> gradients_;
};

TEST_P(PolicyLossTest, GivesChessCoachsValues) {
  const std::vector<float> logits = {0.5, 1, -0.5, 0};
  const std::vector<float> shares = {0.5, 0.25, 0.25, 0};
  EXPECT_NEAR(Score(logits, {}, shares)[Metric::kPolicy], 1.412339, 2e-6);
  const Values distilled = Score(logits, {2, 0, -1, 0.5}, shares);
  EXPECT_NEAR(distilled[Metric::kTotal], 21.29493, 2e-5);
  EXPECT_NEAR(distilled[Metric::kHardCrossEntropy], 1.412339, 2e-6);
  const Values expected = {-0.319581, 0.268586, 0.025892, 0.025103};
  for (size_t i = 0; i < kMoves.size(); ++i) {
    EXPECT_NEAR(gradients_[ColumnOfMove(kMoves[i])] / kGradientScale, expected[i], 2e-6);
  }
}

TEST_P(PolicyLossTest, BreaksTiesByTheFirstMove) {
  EXPECT_EQ(Score({1, 1, 1, 0}, {}, {0.7, 0.3, 0, 0})[Metric::kAccuracy], 1);
  EXPECT_EQ(Score({1, 1, 1, 0}, {}, {0.3, 0.7, 0, 0})[Metric::kAccuracy], 0);
  EXPECT_EQ(Score({1, 0, 0, 0}, {}, {0.25, 0.25, 0.25, 0.25})[Metric::kAccuracy], 1);
  EXPECT_EQ(Score({0, 1, 0, 0}, {}, {0.25, 0.25, 0.25, 0.25})[Metric::kAccuracy], 0);
  EXPECT_EQ(Score({0, 0, 0, 1}, {1, 0, 0, 0}, {0, 0, 0, 1})[Metric::kAccuracy], 1);
}

TEST_P(PolicyLossTest, ShowsLogitsThatAreNotFinite) {
  for (const float bad : {NAN, INFINITY}) {
    EXPECT_FALSE(std::isfinite(Score({0, 0, bad, 0}, {}, {1, 0, 0, 0})[Metric::kTotal]));
    EXPECT_FALSE(std::isfinite(Score({0, 0, 0, 0}, {0, 0, bad, 0}, {1, 0, 0, 0})[Metric::kTotal]));
  }
}

ON_EVERY_DEVICE(PolicyLossTest);

}  // namespace
}  // namespace hone::policy
