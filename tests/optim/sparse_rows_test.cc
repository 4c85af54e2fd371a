#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "reference_optimizer.h"
#include "rig.h"

namespace hone::testing {
namespace {

constexpr int kRows = 40;
constexpr int kCapacity = 6;

class SparseRowsTest : public DeviceTest {
 protected:
  static Layout LayoutWith(int cols) {
    return LayoutOf({{"before", {3}},
                     {.name = "table", .shape = {kRows, cols}, .rate = 0.5, .decay = 2},
                     {"after", {5}}});
  }

  Rig NewRig(const Layout& layout, const std::string& options, bool skip_non_finite = false) {
    listed_ = Buffer<int32_t>(device(), kCapacity);
    return Rig(device(), layout, RandomFlat(layout, 1), options, skip_non_finite,
               {{"table", listed_.data(), kCapacity}});
  }

  // Lists a few rows, with a repeat and padding, and returns gradients for them and the other
  // tensors. The last row is never listed, and the one before it only at first.
  std::vector<float> Draw(const Layout& layout, int step) {
    Random random = Random(1, "rows").Fork(step);
    rows_ = {-1, step == 0 ? kRows - 2 : -1};
    for (int i = 0; i < 3; ++i) rows_.push_back(random.Below(1 + random.Below(kRows - 2)));
    rows_.push_back(rows_[2]);
    listed_.Upload(rows_);
    std::vector<float> gradients = RandomFlat(layout, 100 + step);
    const Segment& table = layout["table"];
    for (int64_t i = 0; i < table.size; ++i) {
      if (std::ranges::count(rows_, i / table.shape[1]) == 0) gradients[table.offset + i] = 0;
    }
    return gradients;
  }

  void ExpectDenseResult(const std::string& options, int cols, int steps) {
    const Layout layout = LayoutWith(cols);
    Rig rig = NewRig(layout, options + " --sparse-updates=exact");
    ReferenceOptimizer dense(layout, RandomFlat(layout, 1),
                             ParseOptions<OptimizerOptions>(options));
    // Each step rounds a weight once or twice, and the errors add up like a random walk.
    const double tolerance = 2e-7 * std::sqrt(steps);
    for (int step = 0; step < steps; ++step) {
      const std::vector<float> gradients = Draw(layout, step);
      const double rate = 0.02 * (1.5 + std::cos(step / 7.0));
      rig.Begin(rate);
      const int64_t read = layout["table"].offset + rows_[3] * cols;
      ASSERT_NEAR(rig.weights()[read], dense.weights()[read], 10 * tolerance) << options << step;
      rig.Update(gradients);
      dense.Step(rate, {gradients.begin(), gradients.end()});
      if (step % 25 != 24) continue;
      ASSERT_LT(RelativeError(rig.Published(), dense.weights()), tolerance) << options << step;
    }
    EXPECT_EQ(rig.parameters.gradients.Download(), std::vector<float>(layout.size()));
  }

  Buffer<int32_t> listed_;
  std::vector<int32_t> rows_;
};

TEST_P(SparseRowsTest, EqualsTheDenseResultUnderAChangingRate) {
  for (const std::string rule :
       {"sgd", "sgd --l2=0.05", "momentum --l2=0.02", "momentum --momentum-form=velocity --l2=0.02",
        "momentum --momentum-form=nesterov", "adagrad", "decayed-adagrad", "rmsprop",
        "rmsprop --centered", "adadelta"}) {
    ExpectDenseResult("--optimizer=" + rule, 7, 50);
    ExpectDenseResult("--optimizer=" + rule + " --weight-decay=0.1 --clip-norm=2", 8, 50);
  }
}

TEST_P(SparseRowsTest, StaysExactBeyondItsTableOfDrifts) {
  ExpectDenseResult("--optimizer=momentum --weight-decay=0.01", 3, kDriftSteps + 30);
}

TEST_P(SparseRowsTest, MissedRowsAreNotVisited) {
  const Layout layout = LayoutWith(8);
  const int64_t unlisted = layout["table"].offset + (kRows - 1) * 8;
  const float start = RandomFlat(layout, 1)[unlisted];
  for (const char* line :
       {"--optimizer=sgd --l2=0.1", "--sparse-updates=lazy", "--optimizer=adamw"}) {
    Rig rig = NewRig(layout, line);
    for (int step = 0; step < 3; ++step) rig.Step(0.1, Draw(layout, step));
    EXPECT_EQ(rig.weights()[unlisted] == start, line != std::string("--optimizer=adamw")) << line;
    EXPECT_EQ(rig.Published()[unlisted] == start, line == std::string("--sparse-updates=lazy"))
        << line;
  }
}

TEST_P(SparseRowsTest, LazyRowsMoveOnlyInTheirSteps) {
  const Layout layout = LayoutWith(8);
  const int64_t once = layout["table"].offset + (kRows - 2) * 8;
  Rig rig = NewRig(layout, "--optimizer=adam --sparse-updates=lazy");
  rig.Step(0.1, Draw(layout, 0));
  const float moved = rig.weights()[once];
  EXPECT_NEAR(std::abs(moved - RandomFlat(layout, 1)[once]), 0.05, 1e-6);
  rig.Step(0.1, Draw(layout, 1));
  EXPECT_EQ(rig.Published()[once], moved);
}

TEST_P(SparseRowsTest, ASkippedStepIsNotCaughtUp) {
  const Layout layout = LayoutWith(7);
  const std::string options = "--optimizer=momentum --l2=0.1";
  Rig rig = NewRig(layout, options, true);
  ReferenceOptimizer dense(layout, RandomFlat(layout, 1), ParseOptions<OptimizerOptions>(options));
  for (int step = 0; step < 9; ++step) {
    const std::vector<float> gradients = Draw(layout, step);
    rig.Step(0.1, gradients, step % 3 == 1 ? NAN : 0);
    if (step % 3 != 1) dense.Step(0.1, {gradients.begin(), gradients.end()});
  }
  EXPECT_LT(RelativeError(rig.Published(), dense.weights()), 1e-6);
}

TEST_P(SparseRowsTest, RefusesWhatCannotBeExact) {
  const auto exact = [&](const std::string& line) {
    NewRig(LayoutWith(8), line + " --sparse-updates=exact");
  };
  EXPECT_FAILS(exact("--optimizer=adam"), "with --optimizer=adam; choose off or lazy");
  EXPECT_FAILS(exact("--optimizer=rmsprop --l2=1"), "--l2");
  EXPECT_FAILS(exact("--optimizer=sgd --max-param-change=1"), "--max-param-change");
  EXPECT_FAILS(exact("--optimizer=momentum --tensor-clamp=table=1"), "a clamp on table");
  EXPECT_FAILS(NewRig(LayoutWith(8), "--optimizer=ranger --sparse-updates=lazy"), "ranger");
  EXPECT_FAILS(Rig(device(), LayoutWith(8), std::vector{0.0F}, "--sparse-updates=lazy"),
               "no table");
}

ON_EVERY_DEVICE(SparseRowsTest);

}  // namespace
}  // namespace hone::testing
