#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/threads.h"
#include "optim/saved_state.h"
#include "reference_update.h"
#include "speech/host_algebra.h"
#include "speech/natural_gradient.h"
#include "speech/orthonormal.h"
#include "support/devices.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

using speech::NaturalGradient;

std::vector<float> Floats(const Dense& matrix) {
  return {matrix.values.begin(), matrix.values.end()};
}

Dense RandomDense(int rows, int cols, uint64_t seed, double bound = 1) {
  const std::vector<float> values = RandomFloats(size_t{1} * rows * cols, seed, bound);
  return {rows, cols, [&](int row, int col) { return values[row * cols + col]; }};
}

// Rows within `directions` directions of falling variance, which are the same for every seed.
Dense Correlated(int rows, int cols, int directions, uint64_t seed) {
  const Dense even = RandomDense(directions, cols, 99);
  const Dense mixture(directions, cols,
                      [&](int row, int col) { return even(row, col) / (1 + 0.5 * row); });
  return RandomDense(rows, directions, seed) * mixture;
}

struct Shape {
  std::string name;
  std::vector<int> parts = {16, 16, 16};
  int outputs = 24;
  bool has_bias = true;
  // Taken in turn.
  std::vector<int> rows = {90};
  kaldi::NaturalGradientSettings settings = {
      .enabled = true, .rank_in = 8, .rank_out = 16, .history = 200};
  // Columns before each matrix in its buffer.
  int margin = 0;
  int directions = 64;
  std::function<void(int step, Dense& x, Dense& y)> alter = [](int, Dense&, Dense&) {};

  int inputs() const { return std::reduce(parts.begin(), parts.end()); }
};

struct Rows {
  Rows(const Shape& shape, int step) {
    const int count = shape.rows[step % shape.rows.size()];
    x = Correlated(count, shape.inputs(), shape.directions, 2 * step);
    y = Correlated(count, shape.outputs, shape.directions, 2 * step + 1);
    shape.alter(step, x, y);
    if (!shape.has_bias) return;
    x = Dense(count, x.cols + 1, [&](int row, int col) { return col < x.cols ? x(row, col) : 1; });
  }

  Dense x;
  Dense y;
};

// The weights' gradient, then the bias's.
std::vector<double> Gradient(const Shape& shape, const Dense& x, const Dense& y) {
  const Dense whole = y.Transposed() * x;
  std::vector<double> flat = Dense(shape.outputs, shape.inputs(), std::cref(whole)).values;
  for (int row = 0; shape.has_bias && row < whole.rows; ++row) {
    flat.push_back(whole(row, shape.inputs()));
  }
  return flat;
}

// A layer that is handed its rows, and whose steps are replayed like a trainer's.
class Layer {
 public:
  Layer(Device& device, const Shape& shape)
      : natural(device, shape.settings, shape.inputs(), shape.outputs, shape.has_bias),
        shape_(shape),
        x_(device, size_t{1} * std::ranges::max(shape.rows) * (shape.margin + shape.inputs())),
        y_(device, size_t{1} * std::ranges::max(shape.rows) * (shape.margin + shape.outputs)),
        gradient_(device, size_t{1} * shape.outputs * (shape.inputs() + (shape.has_bias ? 1 : 0))),
        replayer_(device.NewReplayer()) {}

  std::vector<float> Step(const Rows& rows) {
    const Matrix x = Place(rows.x, shape_.inputs(), x_);
    const Matrix y = Place(rows.y, shape_.outputs, y_);
    std::vector<Matrix> parts;
    int col = 0;
    for (const int cols : shape_.parts) {
      parts.push_back(x.Cols(col, cols));
      col += cols;
    }
    const std::vector<double> plain = Gradient(shape_, rows.x, rows.y);
    gradient_.Upload(std::vector<float>(plain.begin(), plain.end()));
    const Matrix weights = Matrix::Of(gradient_.data(), y.cols, x.cols);
    const Matrix bias =
        shape_.has_bias ? Matrix::Of(weights.FloatRow(y.cols), 1, y.cols) : Matrix();

    const uint64_t number = natural.BeginStep(x.rows);
    numbers.insert(number);
    replayer_->Run(number, [&] { natural.Precondition({parts, y}, weights, bias); });
    NaturalGradient::Settle(std::vector{&natural});
    return gradient_.Download();
  }

  NaturalGradient natural;
  std::set<uint64_t> numbers;

 private:
  Matrix Place(const Dense& values, int cols, const Buffer<float>& buffer) const {
    const int margin = shape_.margin;
    buffer.Upload(Floats({values.rows, margin + cols, [&](int row, int col) {
                            return col < margin ? NAN : values(row, col - margin);
                          }}));
    return Matrix::Of(buffer.data(), values.rows, margin + cols).Cols(margin, cols);
  }

  Shape shape_;
  Buffer<float> x_;
  Buffer<float> y_;
  Buffer<float> gradient_;
  std::unique_ptr<Replayer> replayer_;
};

class NaturalGradientTest : public DeviceTest {
 protected:
  void ExpectReference(const Shape& shape, int steps, double tolerance) {
    const kaldi::NaturalGradientSettings& given = shape.settings;
    ReferencePreconditioner in(shape.inputs() + (shape.has_bias ? 1 : 0), given.rank_in,
                               given.alpha_in, given.history, given.update_period);
    ReferencePreconditioner out(shape.outputs, given.rank_out, given.alpha_out, given.history,
                                given.update_period);
    Layer layer(device(), shape);
    double worst = 0;
    for (int step = 0; step < steps; ++step) {
      const Rows rows(shape, step);
      const std::vector<float> actual = layer.Step(rows);
      const std::vector<double> expected = Gradient(shape, in.Apply(rows.x), out.Apply(rows.y));
      if (rows.y.Squares() == 0) {
        EXPECT_EQ(actual, std::vector<float>(actual.size())) << shape.name;
      } else {
        worst = std::max(worst, RelativeError(actual, expected));
      }
    }
    // TF32 rounds the rows to 11 bits.
    EXPECT_LT(worst, mixed() ? 1e-2 : tolerance) << shape.name;
  }

  // Only a CPU adds in a fixed order.
  void ExpectSame(const std::vector<float>& actual, const std::vector<float>& expected) {
    EXPECT_LE(RelativeError(actual, std::vector<double>(expected.begin(), expected.end())),
              device().is_gpu() ? 1e-4 : 0);
  }
};

TEST_P(NaturalGradientTest, FollowsTheFormulas) {
  ExpectReference({.name = "aligned"}, 24, 1e-4);
  ExpectReference({.name = "awkward",
                   .parts = {7, 1, 8},
                   .outputs = 13,
                   .rows = {33, 300, 33, 33, 600},
                   .settings = {true, 5, 3, 3, 2000, 2, 6},
                   .margin = 3},
                  19, 1e-4);
  ExpectReference({.name = "narrow",
                   .parts = {40},
                   .outputs = 37,
                   .has_bias = false,
                   .rows = {70, 530, 70},
                   .settings = {true, 32, 27}},
                  13, 1e-4);
  ExpectReference({.name = "no bias", .parts = {21}, .has_bias = false}, 4, 1e-4);
  ExpectReference({.name = "ranks cut", .parts = {5}, .outputs = 4, .rows = {4500}}, 2, 1e-4);
  ExpectReference({.name = "one output", .outputs = 1}, 3, 1e-4);
  ExpectReference({.name = "one input", .parts = {1}, .has_bias = false}, 3, 1e-4);
  ExpectReference({.name = "scalar", .parts = {1}, .outputs = 1, .has_bias = false}, 2, 1e-4);
}

// Single precision cannot resolve the directions that hold next to nothing.
TEST_P(NaturalGradientTest, FollowsThemOnRowsThatLackRank) {
  const auto zero_gradient = [](int step, Dense& /*x*/, Dense& y) {
    if (step % 3 == 0) std::ranges::fill(y.values, 0);
  };
  const auto dead_units = [](int /*step*/, Dense& x, Dense& y) {
    for (Dense* matrix : {&x, &y}) {
      for (size_t i = 0; i < matrix->values.size(); i += 2) matrix->values[i] = 0;
    }
  };
  const auto sums_to_zero = [](int /*step*/, Dense& /*x*/, Dense& y) {
    y = y * Dense(y.cols, y.cols, [&](int a, int b) { return (a == b ? 1 : 0) - 1.0 / y.cols; });
  };
  ExpectReference({.name = "few rows", .rows = {3}}, 1, 1e-3);
  ExpectReference({.name = "few directions", .directions = 3}, 8, 1e-3);
  ExpectReference({.name = "narrow", .settings = {true, 8, 20}, .directions = 3}, 8, 1e-3);
  ExpectReference({.name = "zero gradient", .alter = zero_gradient}, 8, 1e-3);
  ExpectReference({.name = "dead units", .alter = dead_units}, 8, 1e-3);
  ExpectReference({.name = "softmax", .outputs = 12, .alter = sums_to_zero}, 8, 1e-3);
}

// With fewer rows than the rank, rounding picks the rest of the basis, so later steps have no one
// right answer. The gradient of a single row must still keep its norm and point downhill.
TEST_P(NaturalGradientTest, ASingleRowKeepsItsNorm) {
  const Shape shape = {.name = "one row", .rows = {1}};
  Layer layer(device(), shape);
  for (int step = 0; step < 12; ++step) {
    const Rows rows(shape, step);
    const std::vector<float> actual = layer.Step(rows);
    const std::vector<double> plain = Gradient(shape, rows.x, rows.y);
    const double squares = std::inner_product(actual.begin(), actual.end(), actual.begin(), 0.0);
    EXPECT_NEAR(squares / (rows.x.Squares() * rows.y.Squares()), 1, mixed() ? 0.2 : 1e-3) << step;
    EXPECT_GT(std::inner_product(actual.begin(), actual.end(), plain.begin(), 0.0), 0) << step;
  }
}

TEST_P(NaturalGradientTest, ForgetsRowsThatAreNotFinite) {
  const Shape shape = {.name = "one narrow side", .settings = {true, 8, 20}};
  Layer calm(device(), shape);
  Layer upset(device(), shape);
  for (int step = 0; step < 3; ++step) {
    for (const double bad : {NAN, INFINITY, 1e30F}) {
      for (Dense Rows::* side : {&Rows::x, &Rows::y}) {
        Rows rows(shape, 50);
        (rows.*side)(7, 2) = bad;
        EXPECT_FALSE(std::isfinite(upset.Step(rows).back())) << step << " " << bad;
      }
    }
    ExpectSame(upset.Step({shape, step}), calm.Step({shape, step}));
  }
}

TEST_P(NaturalGradientTest, ResumesFromWhatItListsAndHasFewKindsOfStep) {
  const Shape shape = {.name = "small", .parts = {9}, .outputs = 8, .rows = {20}};
  Layer first(device(), shape);
  Layer second(device(), shape);
  for (int step = 0; step < 12; ++step) first.Step({shape, step});
  SavedState from;
  SavedState to;
  first.natural.List("layer", from);
  second.natural.List("layer", to);
  for (const auto& [name, value] : from.values.Values()) to.values.Set(name, value);
  for (size_t i = 0; i < from.arrays.size(); ++i) {
    device().Copy(to.arrays[i].data, from.arrays[i].data, from.arrays[i].bytes);
  }
  for (int step = 12; step < 17; ++step) {
    ExpectSame(second.Step({shape, step}), first.Step({shape, step}));
  }
  EXPECT_EQ(first.numbers.size(), 3);
}

TEST_P(NaturalGradientTest, ThreadsChangeNothing) {
  const Shape shape = {.name = "long", .parts = {9}, .outputs = 8, .rows = {1300}};
  const auto run = [&](int threads) {
    SetThreadCount(threads);
    Layer layer(device(), shape);
    layer.Step({shape, 0});
    return layer.Step({shape, 1});
  };
  const int before = ThreadCount();
  const std::vector<float> alone = run(1);
  ExpectSame(run(3), alone);
  SetThreadCount(before);
}

TEST_P(NaturalGradientTest, RefusesSettingsThatMeanNothing) {
  EXPECT_FAILS(NaturalGradient(device(), {.update_period = 0}, 4, 4, true), "period 0");
  EXPECT_FAILS(NaturalGradient(device(), {.rank_in = -1}, 4, 4, true), "ranks -1 and 80");
}

ON_EVERY_DEVICE(NaturalGradientTest);

TEST(HostAlgebraTest, BothWaysToOrthonormalizeAgree) {
  Dense basis = RandomDense(9, 4, 1);
  Dense mixture = basis.Transposed() * basis;
  ASSERT_TRUE(speech::ToGramSchmidt(mixture.values, 4));
  const Dense mixed = basis * mixture;
  speech::OrthonormalizeColumns(basis.values, 9, 4);
  const Dense overlaps = mixed.Transposed() * basis;
  for (int i = 0; i < 16; ++i) EXPECT_NEAR(std::abs(overlaps.values[i]), i % 5 == 0, 1e-12);

  for (int row = 0; row < 9; ++row) basis(row, 2) = basis(row, 0) + 1e-3 * basis(row, 2);
  mixture = basis.Transposed() * basis;
  EXPECT_FALSE(speech::ToGramSchmidt(mixture.values, 4));
}

using OrthonormalTest = DeviceTest;

TEST_P(OrthonormalTest, FollowsTheFormulaUntilTheMatrixIsSemiOrthogonal) {
  const Buffer<UpdateOutcome> outcome(device(), std::vector<UpdateOutcome>(1));
  for (const auto& [rows, cols] : {std::pair{16, 40}, {21, 5}, {3, 7}, {1, 9}}) {
    for (const float scale : {0.8F, -1.0F}) {
      Dense expected = RandomDense(rows, cols, 1, 1 / std::sqrt(std::max(rows, cols)));
      const Buffer<float> weights(device(), Floats(expected));
      speech::OrthonormalConstraint constraint(device(), Matrix::Of(weights.data(), rows, cols),
                                               scale);
      const std::unique_ptr<Replayer> replayer = device().NewReplayer();
      for (int step = 0; step < 16; ++step) {
        replayer->Run(0, [&] { constraint.Apply(outcome.data()); });
        expected = ConstraintStep(expected, scale);
        ASSERT_LT(RelativeError(weights.Download(), expected.values), 1e-5) << rows << " " << step;
      }
      const double variance = expected.Squares() / std::min(rows, cols);
      EXPECT_NEAR((expected * expected.Transposed()).Squares() / expected.Squares(), variance,
                  1e-6);
      EXPECT_NEAR(variance, scale > 0 ? scale * scale : variance, 1e-6);
    }
  }
}

TEST_P(OrthonormalTest, LeavesAloneASkippedStepAndAMatrixOfZeros) {
  for (const bool skip : {true, false}) {
    const Buffer<UpdateOutcome> outcome(device(), std::vector{UpdateOutcome{.skip = skip}});
    const std::vector<float> start = RandomFloats(24, 1, skip ? 1 : 0);
    const Buffer<float> weights(device(), start);
    speech::OrthonormalConstraint(device(), Matrix::Of(weights.data(), 4, 6), -1)
        .Apply(outcome.data());
    EXPECT_EQ(weights.Download(), start);
  }
}

ON_EVERY_DEVICE(OrthonormalTest);

}  // namespace
}  // namespace hone::testing
