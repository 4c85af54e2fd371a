#include <cmath>

#include "compute/buffer.h"
#include "compute/matrix_ops.h"
#include "support/devices.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

using ComputeTest = DeviceTest;

struct ProductShape {
  int rows;
  int cols;
  int inner;
};

TEST_P(ComputeTest, MultipliesInEveryOrientation) {
  for (const auto [rows, cols, inner] : {ProductShape{1, 1, 1},
                                         {7, 30, 13},
                                         {600, 515, 9},
                                         {3, 5, 13001},
                                         {59, 141, 263},
                                         {515, 3, 77},
                                         {15, 514, 69},
                                         {11, 160, 32},
                                         {131, 48, 20},
                                         {530, 20, 270},
                                         {128, 65, 64},
                                         {21, 517, 259}}) {
    const std::vector<float> a = RandomFloats(rows * inner, 1);
    const std::vector<float> b = RandomFloats(inner * cols, 2);
    const std::vector<float> start = RandomFloats(rows * cols, 3);
    const Buffer<float> left(device(), a);
    const Buffer<float> right(device(), b);
    for (const int form : {0, 1, 2, 3}) {
      const bool flip_a = (form & 1) != 0;
      const bool flip_b = (form & 2) != 0;
      const Write write = flip_a ? Write::kAdd : Write::kAssign;
      const Buffer<float> product(device(), start);
      device().Multiply(
          {Matrix::Of(left.data(), flip_a ? inner : rows, flip_a ? rows : inner), flip_a},
          {Matrix::Of(right.data(), flip_b ? cols : inner, flip_b ? inner : cols), flip_b},
          Matrix::Of(product.data(), rows, cols), write);

      std::vector<double> expected(start.size());
      for (int i = 0; i < rows * cols; ++i) {
        const int row = i / cols;
        const int col = i % cols;
        if (write == Write::kAdd) expected[i] = start[i];
        for (int k = 0; k < inner; ++k) {
          expected[i] += double{a[flip_a ? k * rows + row : row * inner + k]} *
                         b[flip_b ? col * inner + k : k * cols + col];
        }
      }
      EXPECT_LT(RelativeError(product.Download(), expected), mixed() ? 1e-3 : 1e-6) << form;
    }
  }
}

TEST_P(ComputeTest, SharedRowsAreAddedSummedAndClamped) {
  constexpr int kPeriod = 3;
  constexpr int kRows = 1200;
  for (const int cols : {1, 8, 23, 72}) {
    const std::vector<float> own = RandomFloats(kRows * cols, 1);
    const std::vector<float> shared = RandomFloats(kPeriod * cols, 2);
    const Buffer<float> own_buffer(device(), own);
    const Buffer<float> shared_buffer(device(), shared);
    const Buffer<float> sum_buffer(device(), own.size());
    const Matrix own_matrix = Matrix::Of(own_buffer.data(), kRows, cols);
    const Matrix shared_matrix = Matrix::Of(shared_buffer.data(), kPeriod, cols);
    const Matrix sum_matrix = Matrix::Of(sum_buffer.data(), kRows, cols);

    AddShared(device(), own_matrix, shared_matrix, sum_matrix);
    ClampSum(device(), own_matrix, shared_matrix, 0.5);
    SumShared(device(), sum_matrix, shared_matrix);

    std::vector<double> sums(own.size());
    std::vector<double> clamped(own.size());
    std::vector<double> totals(shared.begin(), shared.end());
    for (size_t i = 0; i < own.size(); ++i) {
      const double base = shared[i % shared.size()];
      sums[i] = own[i] + base;
      clamped[i] = std::clamp(sums[i], -0.5, 0.5) - base;
      totals[i % shared.size()] += sums[i];
    }
    EXPECT_LT(RelativeError(sum_buffer.Download(), sums), 1e-7);
    EXPECT_LT(RelativeError(own_buffer.Download(), clamped), 1e-7);
    EXPECT_LT(RelativeError(shared_buffer.Download(), totals), 1e-5);
  }
}

TEST_P(ComputeTest, SumsColumnsOfAnyView) {
  constexpr int kStride = 168;
  for (const int rows : {1, 9, 1100}) {
    const std::vector<float> values = RandomFloats(size_t{kStride} * rows, 1);
    const Buffer<float> buffer(device(), values);
    for (const auto& [first, cols] : {std::pair{0, 168}, {8, 8}, {3, 16}, {0, 37}}) {
      const Buffer<double> sums(device(), std::vector<double>(cols, 7));
      ColumnSums(device(), Matrix::Of(buffer.data(), rows, kStride).Cols(first, cols), sums.data());
      const std::vector<double> actual = sums.Download();
      for (int col = 0; col < cols; ++col) {
        double expected = 0;
        for (int row = 0; row < rows; ++row) expected += values[row * kStride + first + col];
        ASSERT_NEAR(actual[col], expected, 1e-4) << rows << " rows, column " << first + col;
      }
    }
  }
}

TEST_P(ComputeTest, ReplayedWorkSeesEachNewFeed) {
  Feed<float> feed(device(), 8);
  const Buffer<float> total(device(), 8);
  const auto replayer = device().NewReplayer();
  for (int step = 1; step <= 40; ++step) {
    const int count = step % 2 == 0 ? 8 : 3;
    std::ranges::fill(feed.Acquire(), static_cast<float>(step));
    feed.Send(count);
    replayer->Run(count, [&] {
      SumShared(device(), Matrix::Of(const_cast<float*>(feed.device_data()), 1, count),
                Matrix::Of(total.data(), 1, count));
    });
  }
  EXPECT_EQ(total.Download(), (std::vector<float>{820, 820, 820, 420, 420, 420, 420, 420}));
}

TEST_P(ComputeTest, SaysWhenMemoryIsShort) {
  EXPECT_FAILS(Buffer<float>(device(), size_t{1} << 48),
               device().is_gpu() ? "out of GPU memory" : "this process may have");
}

ON_EVERY_DEVICE(ComputeTest);

}  // namespace
}  // namespace hone::testing
