#include "optim/owlqn.h"

#include <cmath>

#include "rig.h"

namespace hone::testing {
namespace {

using Function = std::function<double(const std::vector<float>& w, std::vector<float>& gradient)>;

class OwlqnTest : public DeviceTest {
 protected:
  std::vector<float> Minimise(const Function& function, const Layout& layout,
                              const std::vector<float>& start, const std::string& options) {
    Parameters parameters = ParametersOf(device(), layout, start);
    Owlqn owlqn(device(), parameters,
                ParseOptions<OptimizerOptions>("--optimizer=owlqn " + options));
    const auto objective = [&]() -> std::optional<Owlqn::Value> {
      std::vector<float> gradient(layout.size());
      const double loss = function(parameters.weights.Download(), gradient);
      parameters.gradients.Upload(gradient);
      return Owlqn::Value{loss, 1};
    };
    for (iterations_ = 0; iterations_ < 200; ++iterations_) {
      outcome_ = owlqn.Iterate(objective);
      if (outcome_ != Owlqn::Outcome::kMoved) break;
    }
    return parameters.weights.Download();
  }

  int iterations_ = 0;
  Owlqn::Outcome outcome_ = Owlqn::Outcome::kMoved;
};

TEST_P(OwlqnTest, FindsTheLassoSolutionsWithExactZeros) {
  SKIP_WITHOUT_DATA();
  const std::vector<Row> problem = ReadTable(DataPath("optimizers/lasso_problem.tsv"));
  const auto at = [](const Row& row, char letter, int i) {
    return std::stod(row.at(fmt::format("{}{}", letter, i)));
  };
  const Function squares = [&](const std::vector<float>& w, std::vector<float>& gradient) {
    double loss = 0;
    for (const Row& row : problem) {
      double error = -std::stod(row.at("y"));
      for (int i = 0; i < 4; ++i) error += at(row, 'a', i) * w[i];
      for (int i = 0; i < 4; ++i) gradient[i] += at(row, 'a', i) * error;
      loss += error * error / 2;
    }
    return loss;
  };
  const std::vector<Row> solutions = ReadTable(DataPath("optimizers/lasso_solutions.tsv"));
  ASSERT_FALSE(solutions.empty());
  for (const Row& row : solutions) {
    const std::string options = "--l1=" + row.at("l1") + " --l2=" + row.at("l2");
    const std::vector<float> w = Minimise(squares, LayoutOf({{"w", {4}}}), {0}, options);
    EXPECT_EQ(outcome_, Owlqn::Outcome::kConverged) << options;
    EXPECT_LE(iterations_, 10) << options;
    for (int i = 0; i < 4; ++i) {
      EXPECT_NEAR(w[i], at(row, 'w', i), at(row, 'w', i) == 0 ? 0 : 1e-5) << options;
    }
  }
}

TEST_P(OwlqnTest, CrossesRosenbrocksValleyWithAShortHistory) {
  const Function valley = [](const std::vector<float>& w, std::vector<float>& gradient) {
    const double x = w[0];
    const double off = w[1] - x * x;
    gradient[0] = -400 * x * off - 2 * (1 - x);
    gradient[1] = 200 * off;
    return 100 * off * off + (1 - x) * (1 - x);
  };
  const std::vector<float> w =
      Minimise(valley, LayoutOf({{"w", {2}}}), {0, 1}, "--owlqn-history=3");
  EXPECT_NEAR(w[0], 1, 1e-3);
  EXPECT_NEAR(w[1], 1, 1e-3);
  EXPECT_LT(iterations_, 60);
}

TEST_P(OwlqnTest, RespectsFreezingClampsAndExemptTensors) {
  const Layout layout =
      LayoutOf({{"plain", {1}}, {"frozen", {1}}, {"clamped", {1}}, {"exempt", {1}}});
  const Function towards_three = [&](const std::vector<float>& w, std::vector<float>& gradient) {
    double loss = 0;
    for (const Segment& segment : layout.segments()) {
      gradient[segment.offset] = w[segment.offset] - 3;
      loss += std::pow(w[segment.offset] - 3.0, 2) / 2;
    }
    return loss;
  };
  const std::vector<float> w =
      Minimise(towards_three, layout, {0},
               "--l1=1 --l2=1 --freeze=frozen --tensor-clamp=clamped=0.5 --tensor-decay=exempt=0");
  EXPECT_NEAR(w[layout["plain"].offset], 1, 1e-4);
  EXPECT_EQ(w[layout["frozen"].offset], 0);
  EXPECT_EQ(w[layout["clamped"].offset], 0.5);
  EXPECT_NEAR(w[layout["exempt"].offset], 3, 1e-4);
}

TEST_P(OwlqnTest, NeverAcceptsAWorsePoint) {
  const Function wrong_gradient = [](const std::vector<float>& w, std::vector<float>& gradient) {
    gradient[0] = -1;
    return w[0];
  };
  EXPECT_EQ(Minimise(wrong_gradient, LayoutOf({{"w", {1}}}), {2}, "")[0], 2);
  EXPECT_EQ(outcome_, Owlqn::Outcome::kNoDescent);
}

ON_EVERY_DEVICE(OwlqnTest);

}  // namespace
}  // namespace hone::testing
