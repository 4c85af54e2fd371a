#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "compute/matrix_ops.h"
#include "network_rig.h"
#include "plain_network.h"
#include "policy/fused_convolutions.h"

namespace hone::policy {
namespace {

using games::kSquares;
using plain::Values;
using plain::Widen;
using testing::RandomFloats;
using testing::RelativeError;

class ConvolutionTest : public ConvolvingTest {
 protected:
  MatrixBuffer Upload(const std::vector<float>& values, int cols) {
    const Buffer<float> floats(device(), values);
    MatrixBuffer matrix(device(), values.size() / cols, cols, device().operand_type());
    AddShared(device(), Matrix::Of(floats.data(), matrix.rows, cols), {}, matrix);
    device().Synchronize();
    return matrix;
  }

  void ExpectNear(const Matrix& actual, const Values& expected, const char* what) {
    const Buffer<float> floats(device(), actual.rows * actual.cols);
    AddScaled(device(), actual, 1, Matrix::Of(floats.data(), actual.rows, actual.cols));
    EXPECT_LT(RelativeError(floats.Download(), expected), mixed() ? 1e-3 : 1e-5) << what;
  }
};

Values InputGradient(const Values& output_gradient, const Values& kernel, int inputs, int outputs) {
  Values turned(kernel.size());
  for (size_t i = 0; i < kernel.size(); ++i) {
    turned[(i % inputs * 9 + 8 - i / inputs % 9) * outputs + i / inputs / 9] = kernel[i];
  }
  return plain::Convolve(output_gradient, turned, outputs, 3);
}

Values KernelGradient(const Values& input, const Values& output_gradient, size_t inputs,
                      size_t outputs, double factor) {
  // This kernel copies each neighbourhood into one row.
  const size_t fan_in = 9 * inputs;
  Values gather(9 * 9);
  for (int tap = 0; tap < 9; ++tap) gather[tap * 9 + tap] = 1;
  Values gradient(outputs * fan_in);
  for (size_t in = 0; in < inputs; ++in) {
    Values plane;
    for (size_t i = in; i < input.size(); i += inputs) plane.push_back(input[i] * factor);
    const Values around = plain::Convolve(plane, gather, 1, 3);
    for (size_t i = 0; i < around.size(); ++i) {
      for (size_t out = 0; out < outputs; ++out) {
        gradient[out * fan_in + i % 9 * inputs + in] +=
            around[i] * output_gradient[i / 9 * outputs + out];
      }
    }
  }
  return gradient;
}

TEST_P(ConvolutionTest, MatchesPlainSums) {
  // The last gives a thread several parts.
  for (const auto& [positions, inputs, outputs] :
       std::vector<std::array<int, 3>>{{1, 16, 80}, {3, 112, 48}, {131, 16, 16}}) {
    SCOPED_TRACE(positions);
    const std::vector<float> x = RandomFloats(positions * kSquares * inputs, 1);
    const std::vector<float> w = RandomFloats(outputs * 9 * inputs, 2);
    const std::vector<float> b = RandomFloats(outputs, 3);
    const std::vector<float> dy = RandomFloats(positions * kSquares * outputs, 4);
    const MatrixBuffer input = Upload(x, inputs);
    const MatrixBuffer kernel = Upload(w, inputs);
    const MatrixBuffer bias = Upload(b, outputs);
    const MatrixBuffer output_gradient = Upload(dy, outputs);
    // What these hold at first must not matter.
    const MatrixBuffer input_gradient = Upload(x, inputs);
    const MatrixBuffer kernel_gradient = Upload(w, inputs);
    const MatrixBuffer doubled = Upload(dy, outputs);
    const MatrixBuffer rectified = Upload(dy, outputs);

    const Partition partition(device(), positions + 2);
    const auto convolutions =
        NewConvolutions(device(), partition, {{kernel, kernel_gradient}, {kernel, {}, bias}});
    convolutions->Prepare();
    partition.ForEach(positions, [&](const Part& part) {
      convolutions->Forward(0, part, part.Of(input), part.Of(doubled), Write::kAssign);
      convolutions->Forward(0, part, part.Of(input), part.Of(doubled), Write::kAdd);
      convolutions->Forward(1, part, part.Of(input), part.Of(rectified), Write::kAssign);
      convolutions->Backward(0, part, part.Of(input), part.Of(output_gradient),
                             part.Of(input_gradient));
    });
    convolutions->FinishBackward(0, positions);

    Values twice = plain::Convolve(Widen(x), Widen(w), inputs, 3);
    Values positive = twice;
    for (size_t i = 0; i < twice.size(); ++i) {
      positive[i] = std::max(0.0, twice[i] + b[i % outputs]);
      twice[i] *= 2;
    }
    ExpectNear(doubled, twice, "output");
    ExpectNear(rectified, positive, "output with a bias");
    ExpectNear(input_gradient, InputGradient(Widen(dy), Widen(w), inputs, outputs),
               "input gradient");
    ExpectNear(kernel_gradient,
               KernelGradient(Widen(x), Widen(dy), inputs, outputs, 1.0 / partition.capacity()),
               "kernel gradient");
  }
}

ON_EVERY_DEVICE(ConvolutionTest);

// Boards that end within a pair or a tile, and channels within a chunk, a strip or a round.
constexpr std::array<std::array<int, 3>, 4> kFusedShapes = {
    {{1, 16, 16}, {7, 48, 32}, {2, 144, 16}, {3, 32, 176}}};

class FusedConvolutionTest : public ConvolutionTest {
 protected:
  // Random numbers that 16 bits hold exactly, so that both sides agree on each ReLU.
  struct Array {
    Values values;
    MatrixBuffer matrix;
  };

  struct RandomNorm {
    double At(Coefficients::Row row, size_t index) const {
      return values[row * width + index % width];
    }
    double Normalised(const Values& sum, size_t index) const {
      return sum[index] * At(Coefficients::kScale, index) + At(Coefficients::kShift, index);
    }
    Coefficients view() const { return {buffer.data(), width}; }

    int width;
    std::vector<float> values;
    Buffer<float> buffer;
  };

  std::vector<float> Draw(size_t count) {
    std::vector<float> values = RandomFloats(count, ++seed_);
    for (float& value : values) value = std::round(value * 256) / 256;
    return values;
  }

  Array NewArray(int rows, int cols) {
    const std::vector<float> values = Draw(rows * cols);
    return {Widen(values), Upload(values, cols)};
  }

  RandomNorm NewNorm(int width) {
    const std::vector<float> values = Draw(Coefficients::kRows * width);
    return {width, values, {device(), values}};
  }

  // `terms` gives the two of an element.
  template <class Function>
  void ExpectSums(const Matrix& tiles, size_t elements, const Function& terms) {
    std::vector<float> all(tiles.rows * tiles.stride);
    device().Download(all.data(), tiles.data, all.size() * sizeof(float));
    for (const int kind : {0, 1}) {
      Values expected(tiles.rows / 2);
      for (size_t i = 0; i < elements; ++i) expected[i % expected.size()] += terms(i)[kind];
      std::vector<float> actual;
      for (int64_t row = kind; row < tiles.rows; row += 2) {
        const float* sums = &all[row * tiles.stride];
        actual.push_back(std::accumulate(sums, sums + tiles.cols, 0.0F));
      }
      EXPECT_LT(RelativeError(actual, expected), 1e-3) << "sum " << kind;
    }
  }

  std::unique_ptr<FusedConvolutions> Prepared(int positions, const Matrix& kernel) {
    auto fused = NewFusedConvolutions(device(), positions + 5, {{kernel, kernel}});
    fused->Prepare();
    return fused;
  }

 private:
  uint64_t seed_ = 0;
};

TEST_P(FusedConvolutionTest, ActivatesConvolvesAddsAndMeasures) {
  for (const auto& [positions, inputs, outputs] : kFusedShapes) {
    SCOPED_TRACE(positions);
    const int rows = positions * kSquares;
    const Array kernel = NewArray(outputs * 9, inputs);
    const Array before = NewArray(rows, inputs);
    const Array input = NewArray(rows, inputs);
    const Array shortcut = NewArray(rows, outputs);
    const Array output = NewArray(rows, outputs);
    const RandomNorm norm = NewNorm(inputs);
    const auto fused = Prepared(positions, kernel.matrix);
    const Matrix sums = fused->Forward(0, {before.matrix, norm.view(), input.matrix},
                                       {output.matrix, shortcut.matrix});

    Values activated(before.values.size());
    for (size_t i = 0; i < activated.size(); ++i) {
      activated[i] = std::max(0.0, norm.Normalised(before.values, i));
    }
    Values expected = plain::Convolve(activated, kernel.values, inputs, 3);
    std::ranges::transform(expected, shortcut.values, expected.begin(), std::plus());
    ExpectNear(input.matrix, activated, "input");
    ExpectNear(output.matrix, expected, "output");
    ExpectSums(sums, expected.size(),
               [&](size_t i) { return std::array{expected[i], expected[i] * expected[i]}; });
  }
}

TEST_P(FusedConvolutionTest, TakesGradientsBackThroughBothNorms) {
  // With equal widths the activation's gradient is overwritten, as in the tower.
  for (const auto& [positions, inputs, outputs] :
       {kFusedShapes[1], kFusedShapes[3], std::array{1, 144, 144}}) {
    SCOPED_TRACE(positions);
    const int rows = positions * kSquares;
    const Array kernel = NewArray(outputs * 9, inputs);
    const Array sum = NewArray(rows, outputs);
    const Array given = NewArray(rows, outputs);
    const Array of_sum = NewArray(rows, outputs);
    const Array earlier_sum = NewArray(rows, inputs);
    const Array shared = NewArray(rows, inputs);
    const Array spare = NewArray(rows, inputs);
    const Matrix of_input = inputs == outputs ? given.matrix : spare.matrix;
    const RandomNorm norm = NewNorm(outputs);
    const RandomNorm earlier = NewNorm(inputs);
    const auto fused = Prepared(positions, kernel.matrix);
    const Matrix sums =
        fused->Backward(0, {sum.matrix, norm.view(), given.matrix, of_sum.matrix, true},
                        {earlier_sum.matrix, earlier.view(), of_input, shared.matrix});

    Values gradient = of_sum.values;
    for (size_t i = 0; i < gradient.size(); ++i) {
      const double direct = norm.Normalised(sum.values, i) > 0 ? given.values[i] : 0;
      gradient[i] += direct * norm.At(Coefficients::kScale, i) +
                     sum.values[i] * norm.At(Coefficients::kSlope, i) +
                     norm.At(Coefficients::kOffset, i);
    }
    Values expected = InputGradient(gradient, kernel.values, inputs, outputs);
    std::ranges::transform(expected, shared.values, expected.begin(), std::plus());
    ExpectNear(of_sum.matrix, gradient, "sum's gradient");
    ExpectNear(of_input, expected, "input's gradient");
    ExpectSums(sums, expected.size(), [&](size_t i) {
      const double direct = earlier.Normalised(earlier_sum.values, i) > 0 ? expected[i] : 0;
      return std::array{direct,
                        direct * (earlier_sum.values[i] - earlier.At(Coefficients::kMean, i))};
    });
  }
}

INSTANTIATE_TEST_SUITE_P(, FusedConvolutionTest, ::testing::Values(testing::Backend::kGpuMixed),
                         testing::BackendName);

}  // namespace
}  // namespace hone::policy
