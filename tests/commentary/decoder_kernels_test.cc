#include <algorithm>
#include <numeric>

#include "commentary/logits.h"
#include "commentary/tokens.h"
#include "decoder_rig.h"
#include "support/devices.h"
#include "support/testing.h"

namespace hone::commentary {
namespace {

using Over = Attention::Over;
using testing::RandomFloats;
using testing::RelativeError;

constexpr float kScale = 0.4F;
constexpr Dropout kDropout = {0.25F, 3};

// Queries, keys and values.
using Three = std::array<Values, 3>;

// Attention alone, on comments whose last row is padding.
struct AttentionCase {
  AttentionCase(Over kind, int head_count, int head_size, const std::vector<int>& lengths)
      : over(kind), heads(head_count), size(head_size) {
    for (const int length : lengths) {
      const int index = comments.size();
      comments.push_back({{}, index, rows, length, rows, length, 1000003U * index});
      rows += length;
    }
    tokens.resize(rows, {.label = kEndToken});
    tokens.resize(++rows);
    key_rows = over == Over::kEarlierTokens ? rows : comments.size() * kMemoryVectors;
    key_cols = over == Over::kSharedMemory ? size : heads * size;
  }

  Rows Cut(const Values& all, int cols, int first_row, int count, int head) const {
    Rows part;
    for (int row = first_row; row < first_row + count; ++row) {
      const double* first = &all[row * cols + head * size % cols];
      part.emplace_back(first, first + size);
    }
    return part;
  }

  Values Outputs(const Three& inputs) const {
    Attention kind = {};
    kind.over = over;
    kind.heads = heads;
    Values outputs(inputs[0].size());
    for (const PackedComment& comment : comments) {
      for (int index = 0; index < heads; ++index) {
        const AttentionHead head(kind, comment, index);
        const Rows own =
            PlainAttention(head, kDropout, kScale,
                           Cut(inputs[0], heads * size, head.first_row, head.queries, index),
                           Cut(inputs[1], key_cols, head.first_key, head.keys, index),
                           Cut(inputs[2], key_cols, head.first_key, head.keys, index));
        for (int row = 0; row < head.queries; ++row) {
          std::ranges::copy(own[row], &outputs[((head.first_row + row) * heads + index) * size]);
        }
      }
    }
    return outputs;
  }

  // Of the outputs' dot product with `weights`, when one input moves along `direction`.
  double Slope(Three inputs, int moved, const std::vector<float>& direction,
               const Values& weights) const {
    constexpr double kStep = 1e-5;
    const auto after = [&](double step) {
      for (size_t i = 0; i < direction.size(); ++i) inputs[moved][i] += step * direction[i];
      const Values outputs = Outputs(inputs);
      return std::inner_product(outputs.begin(), outputs.end(), weights.begin(), 0.0);
    };
    const double ahead = after(kStep);
    return (ahead - after(-2 * kStep)) / (2 * kStep);
  }

  Over over;
  int heads;
  int size;
  int rows = 0;
  int key_rows;
  int key_cols;
  std::vector<PackedComment> comments;
  std::vector<PackedToken> tokens;
};

class AttentionTest : public testing::DeviceTest {
 protected:
  MatrixBuffer RandomOperands(int rows, int cols) {
    return UploadOperands(device(), RandomFloats(rows * cols, ++seed_), cols);
  }
  Values ValuesOf(const Matrix& matrix) {
    const std::vector<float> values = DownloadOperands(device(), matrix);
    return {values.begin(), values.end()};
  }

  void Check(const AttentionCase& test) {
    SCOPED_TRACE(test.size);
    const auto three = [&] {
      return std::array{RandomOperands(test.rows, test.heads * test.size),
                        RandomOperands(test.key_rows, test.key_cols),
                        RandomOperands(test.key_rows, test.key_cols)};
    };
    const auto in = three();
    // What is to be assigned starts as noise.
    const auto of = three();
    const MatrixBuffer outputs = RandomOperands(test.rows, in[0].cols);
    const MatrixBuffer of_outputs = RandomOperands(test.rows, in[0].cols);
    const Buffer<PackedToken> tokens(device(), test.tokens);
    const Buffer<PackedComment> comments(device(), test.comments);
    const Buffer<float> log_sums(device(), test.rows * test.heads);
    const Buffer<float> dots(device(), test.rows * test.heads);
    const Slice slice = {tokens.data(), comments.data(), int(comments.size()), test.rows, 2};
    const Attention attention = {test.over, slice, test.heads, kScale,  kDropout,
                                 in[0],     in[1], in[2],      outputs, log_sums.data()};
    Attend(device(), attention);
    AttendBackward(device(), attention, {of_outputs, of[0], of[1], of[2], dots.data()});

    // A 16-bit number is rounded by up to 5e-4.
    const double tolerance = mixed() ? 1e-3 : 2e-6;
    const Three inputs = {ValuesOf(in[0]), ValuesOf(in[1]), ValuesOf(in[2])};
    EXPECT_LT(RelativeError(DownloadOperands(device(), outputs), test.Outputs(inputs)), tolerance);
    for (int moved = 0; moved < (test.over == Over::kSharedMemory ? 1 : 3); ++moved) {
      const Values gradient = ValuesOf(of[moved]);
      const std::vector<float> direction = RandomFloats(gradient.size(), ++seed_, std::sqrt(3));
      EXPECT_TRUE(HasSlope(gradient, direction,
                           test.Slope(inputs, moved, direction, ValuesOf(of_outputs)), tolerance))
          << "input " << moved;
    }
  }

 private:
  uint64_t seed_ = 0;
};

TEST_P(AttentionTest, OverEarlierTokensAgreesWithThePlainOne) {
  Check({Over::kEarlierTokens, 2, 8, {1, 32, 33, 130, 64}});
  Check({Over::kEarlierTokens, 3, 1, {17, 2}});
  Check({Over::kEarlierTokens, 1, 64, {66}});
  Check({Over::kEarlierTokens, 2, 69, {3, 65}});
}

TEST_P(AttentionTest, OverTheMemoryAgreesWithThePlainOne) {
  const Over over = device().is_gpu() ? Over::kMemory : Over::kSharedMemory;
  Check({over, 3, 16, {1, 35, 11}});
  Check({over, 2, 5, {16, 7}});
  Check({over, 1, 136, {33}});
}

ON_EVERY_DEVICE(AttentionTest);

class DrawTest : public testing::DeviceTest {
 protected:
  static constexpr int kDraws = 1500;

  // How often each id is drawn when the ids from kEndToken on have these shares at temperature 1.
  Values Frequencies(const Values& shares, const SamplingOptions& options, int draws = kDraws) {
    const int vocabulary = kEndToken + shares.size();
    const MatrixBuffer logits = NewLogits(device(), draws, vocabulary, ElementType::kFloat);
    const MatrixBuffer scratch = NewLogits(device(), draws, vocabulary, ElementType::kFloat);
    // The pad and start tokens have the top logit.
    std::vector<float> values(draws * logits.stride, 9);
    std::vector<PackedToken> tokens(draws);
    Random random(1, "draws");
    for (int row = 0; row < draws; ++row) {
      std::ranges::transform(shares, &values[row * logits.stride + kEndToken],
                             [](double share) { return std::log(share); });
      tokens[row].noise = random.Next();
    }
    device().Upload(logits.data, values.data(), values.size() * sizeof(float));
    const Buffer<PackedToken> sent(device(), tokens);
    Values frequencies(shares.size());
    for (const int id :
         DrawTokens(device(), options, sent.data(), logits, scratch, {device(), tokens.size()})) {
      frequencies.at(id - kEndToken) += 1.0 / draws;
    }
    return frequencies;
  }

  // Within four standard deviations, which is exactly for what must never or always be drawn.
  void ExpectDraws(const Values& shares, const SamplingOptions& options, const Values& expected,
                   int draws = kDraws) {
    const Values found = Frequencies(shares, options, draws);
    for (size_t id = 0; id < expected.size(); ++id) {
      const double deviation = std::sqrt(expected[id] * (1 - expected[id]) / draws);
      EXPECT_NEAR(found[id], expected[id], 4 * deviation + 1e-9) << id;
    }
  }
};

TEST_P(DrawTest, KeepsTheShortestPrefixThatExceedsTopP) {
  const Values shares = {0.05, 0.3, 0.15, 0.5};
  ExpectDraws(shares, {0, 1}, {0, 0, 0, 1}, 50);
  ExpectDraws(shares, {0.49F, 1}, {0, 0, 0, 1}, 50);
  ExpectDraws(shares, {0.51F, 1}, {0, 0.375, 0, 0.625});
  ExpectDraws(shares, {1, 1}, shares);
}

TEST_P(DrawTest, AppliesTheTemperatureFirst) {
  // At temperature 2 these are 4/7, 2/7 and 1/7.
  ExpectDraws({16 / 21.0, 4 / 21.0, 1 / 21.0}, {0.6F, 2}, {2 / 3.0, 1 / 3.0, 0});
}

TEST_P(DrawTest, TakesEquallyLikelyTokensInTheOrderOfTheirIds) {
  Values expected(32);
  std::fill_n(expected.begin(), 3, 1 / 3.0);
  // Two of them have exactly top_p, which is not more.
  ExpectDraws(Values(32, 1), {2 / 32.0F, 1}, expected, 300);
}

TEST_P(DrawTest, RefusesLogitsThatAreNotFinite) {
  EXPECT_FAILS(Frequencies({1, NAN, 1}, {}, 2), "not finite");
  EXPECT_FAILS(Frequencies({1, INFINITY, 1}, {}, 2), "not finite");
}

ON_EVERY_DEVICE(DrawTest);

}  // namespace
}  // namespace hone::commentary
