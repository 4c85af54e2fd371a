#include <algorithm>
#include <filesystem>
#include <set>
#include <sstream>

#include "base/text.h"
#include "base/threads.h"
#include "base/values.h"
#include "commentary/sampler.h"
#include "commentary/stack.h"
#include "commentary/tokens.h"
#include "compute/cpu/cpu_device.h"
#include "compute/matrix_ops.h"
#include "decoder_rig.h"
#include "nnet/transfer.h"
#include "support/devices.h"
#include "support/finished_gradients.h"
#include "support/torch.h"

namespace hone::commentary {
namespace {

// Layers, width, heads, feed-forward width, vocabulary, longest comment and memory width.
constexpr DecoderShape kEvenShape = {2, 16, 2, 24, 32, 40, 8};
constexpr DecoderShape kOddShape = {2, 21, 3, 13, 37, 40, 5};
constexpr DecoderShape kShallowShape = {1, 16, 2, 8, 32, 67, 8};
constexpr DecoderOptions kNoDropout = {.dropout = 0};
constexpr Random kNoise(7, "dropout");

void ExpectTensors(const Tensors& actual, const Tensors& expected, double tolerance) {
  ASSERT_EQ(actual.size(), expected.size());
  for (const auto& [name, values] : actual) {
    const std::vector<float> floats(values.begin(), values.end());
    EXPECT_LT(testing::RelativeError(floats, expected.at(name)), tolerance) << name;
  }
}

void ExpectMetrics(const Values& actual, const Values& expected, double tolerance) {
  EXPECT_NEAR(actual[Metric::kLoss], expected[Metric::kLoss], tolerance * expected[Metric::kLoss]);
  EXPECT_EQ(actual[Metric::kAccuracy], expected[Metric::kAccuracy]);
}

double Slope(PlainDecoder plain, std::span<const Comment> comments, const std::string& name,
             const std::vector<float>& direction) {
  constexpr double kStep = 1e-7;
  Values& moved = plain.tensors[name];
  const auto after = [&](double step) {
    for (size_t i = 0; i < moved.size(); ++i) moved[i] += step * direction[i];
    return plain.Metrics(comments, kNoise)[Metric::kLoss];
  };
  const double ahead = after(kStep);
  return (ahead - after(-2 * kStep)) / (2 * kStep);
}

class DecoderTest : public testing::DeviceTest {
 protected:
  double loss_tolerance() const { return mixed() ? 5e-4 : 1e-6; }
  // Rounding to 16 bits also moves a few hidden units across zero.
  double gradient_tolerance() const { return mixed() ? 2e-2 : 1e-5; }

  void CheckAgainstPlain(const DecoderShape& shape, const DecoderOptions& options) {
    DecoderRig rig(device(), shape, options);
    const RandomComments comments(shape.vocabulary, {7, 1, 18});
    ExpectMetrics(rig.Step(comments, kNoise), rig.plain.Metrics(comments, kNoise),
                  loss_tolerance());
    uint64_t seed = 0;
    for (const auto& [name, gradient] : rig.TakeGradients()) {
      const auto direction = testing::RandomFloats(gradient.size(), ++seed, std::sqrt(3));
      EXPECT_TRUE(HasSlope(gradient, direction, Slope(rig.plain, comments, name, direction),
                           gradient_tolerance()))
          << name;
    }
  }
};

TEST_P(DecoderTest, HasThePlainLossAndItsSlopes) {
  CheckAgainstPlain(kEvenShape, {.dropout = 0, .label_smoothing = 0});
}

TEST_P(DecoderTest, HasThemWithDropoutAndOddSizes) { CheckAgainstPlain(kOddShape, {}); }

TEST_P(DecoderTest, HasThemWithFewLogitsAtATime) {
  CheckAgainstPlain(kOddShape, {.most_logits = 7 * kOddShape.vocabulary});
}

// A CPU then projects the memory, as a GPU always does.
TEST_P(DecoderTest, HasThemWithLongCommentsAndAWideMemory) {
  DecoderShape shape = kOddShape;
  shape.layers = 1;
  shape.memory_width = 17;
  CheckAgainstPlain(shape, {.mean_length = 40});
}

// Its layers share their activations, and a CPU's threads the columns of its logits.
TEST_P(DecoderTest, EvaluatesParametersThatHaveNoGradients) {
  DecoderShape shape = kOddShape;
  shape.vocabulary = 1700;
  DecoderRig rig(device(), shape, kNoDropout);
  const Parameters weights = UploadWeights(device(), rig.model, rig.parameters.layout);
  Decoder decoder(device(), shape, weights, kNoDropout, 2, 12);
  const RandomComments comments(shape.vocabulary, {9, 3});
  decoder.Send(comments, kNoise);
  decoder.Evaluate(rig.encodings, rig.metrics.data());
  ExpectMetrics(rig.TakeMetrics(), rig.plain.Metrics(comments, kNoise), loss_tolerance());
}

TEST_P(DecoderTest, EvaluatesWithoutDropoutOrGradients) {
  DecoderRig rig(device(), kEvenShape, {});
  const RandomComments comments(kEvenShape.vocabulary, {40, 3});
  rig.plain.options.dropout = 0;
  ExpectMetrics(rig.Evaluate(comments), rig.plain.Metrics(comments, kNoise), loss_tolerance());
  EXPECT_EQ(rig.parameters.gradients.Download(), std::vector<float>(rig.parameters.layout.size()));
}

// The small batches come second, so their padding lies where comments have been.
TEST_P(DecoderTest, GivesTheSameHoweverCommentsAreBatched) {
  DecoderRig rig(device(), kEvenShape, kNoDropout);
  const RandomComments comments(kEvenShape.vocabulary, {40, 2, 13, 9, 1, 32});
  const Values whole = rig.Step(comments, kNoise);
  const Tensors expected = rig.TakeGradients();
  for (const auto& [first, count] : {std::pair{5, 1}, {1, 4}, {0, 1}}) {
    rig.decoder.Send(comments.Some(first, count), kNoise);
    rig.decoder.Step(rig.encodings, rig.metrics.data());
  }
  ExpectMetrics(rig.TakeMetrics(), whole, loss_tolerance());
  ExpectTensors(rig.TakeGradients(), expected, gradient_tolerance());
}

// With no embeddings every id is equally likely, and each token costs the same.
TEST_P(DecoderTest, DropsOutOfSharesWhatItDropsOutOfTheWhole) {
  DecoderRig rig(device(), kEvenShape, {});
  const RandomComments comments(kEvenShape.vocabulary, {7, 1, 18});
  for (const auto& [first, count] : {std::pair(0, 2), {2, 1}}) {
    rig.decoder.Send(comments.Some(first, count), kNoise, first);
    rig.decoder.Step(rig.encodings, rig.metrics.data());
  }
  ExpectMetrics(rig.TakeMetrics(), rig.plain.Metrics(comments, kNoise), loss_tolerance());
}

TEST_P(DecoderTest, AnnouncesEachStageWhenItsGradientsAreFinal) {
  DecoderRig rig(device(), kEvenShape, {.most_copied_gradients = 0});
  const RandomComments comments(kEvenShape.vocabulary, {7, 1, 18});
  const std::vector<int64_t> offsets =
      testing::CheckFinishedGradients(rig.parameters, [&] { rig.Step(comments, kNoise); });
  ASSERT_EQ(std::ssize(offsets), 3 * kEvenShape.layers + 1);
  EXPECT_EQ(offsets.back(), rig.parameters.layout[LayerTensor(0, "self/norm/gamma")].offset);
}

TEST_P(DecoderTest, WeighsEveryTokenEquallyAndSubtractsTheTargetsEntropy) {
  DecoderRig rig(device(), {1, 8, 1, 8, 8000, 128, 8}, {});
  Fill(device(), rig.parameters.Weights(kEmbedding), 0);
  const RandomComments comments(8000, {4, 28});
  EXPECT_EQ(rig.decoder.Send(comments, kNoise).tokens, 32);
  const double cost = std::log(8000) - 1.22379;
  EXPECT_NEAR(rig.Evaluate(comments)[Metric::kLoss] / 32, cost, 2e-5);
  EXPECT_NEAR(rig.Evaluate(comments.Some(0, 1))[Metric::kLoss] / 4, cost, 2e-5);
  EXPECT_EQ(rig.Evaluate(comments)[Metric::kAccuracy], 0);
}

TEST_P(DecoderTest, ReplaysBatchesOfOneShape) {
  DecoderRig eager(device(), kShallowShape, {});
  DecoderRig replayed(device(), kShallowShape, {});
  const std::unique_ptr<Replayer> replayer = device().NewReplayer();
  std::set<uint64_t> shapes;
  for (const int length : {20, 29, 5}) {
    const RandomComments comments(kShallowShape.vocabulary, {length, 3});
    const uint64_t shape = replayed.decoder.Send(comments, kNoise.Fork(length)).shape;
    shapes.insert(shape);
    replayer->Run(shape,
                  [&] { replayed.decoder.Step(replayed.encodings, replayed.metrics.data()); });
    ExpectMetrics(replayed.TakeMetrics(), eager.Step(comments, kNoise.Fork(length)), 1e-9);
    ExpectTensors(replayed.TakeGradients(), eager.TakeGradients(), 1e-6);
    for (const DecoderRig* rig : {&eager, &replayed}) {
      Fill(device(), rig->parameters.Weights(LayerTensor(0, "self/output")).Rows(0, 1), length);
    }
  }
  EXPECT_EQ(shapes.size(), 1);
}

TEST_P(DecoderTest, LetsANanReachTheLoss) {
  DecoderRig rig(device(), kEvenShape, {});
  Fill(device(), rig.parameters.Weights(LayerTensor(1, "feed/hidden")).Rows(3, 1), NAN);
  EXPECT_TRUE(std::isnan(rig.Step(RandomComments(32, {5}), kNoise)[Metric::kLoss]));
}

TEST_P(DecoderTest, FindsTheSameLogitsWithItsCache) {
  DecoderRig rig(device(), kShallowShape, kNoDropout);
  const DecoderWeights weights(device(), kShallowShape, rig.parameters);
  Stack stack({device(), kShallowShape, weights, {}, 1, 1, /*mean_length=*/1, /*generates=*/true});
  const RandomComments comments(kShallowShape.vocabulary, {kShallowShape.max_length});
  const Comment& comment = comments.Some(0, 1)[0];
  const Rows expected = rig.plain.Logits(comment, kNoise);
  const Buffer<PackedToken> token(device(), 1);
  const Buffer<PackedComment> packed(device(), 1);
  const Slice slice = {token.data(), packed.data(), 1, 1};
  const MatrixBuffer logits(device(), 1, kShallowShape.vocabulary);
  weights.Renew();
  for (int position = 0; position < kShallowShape.max_length; ++position) {
    const int32_t input = position == 0 ? kPadToken : comment.tokens[position - 1];
    token.Upload({{{.input = input, .position = position}}});
    packed.Upload({{{.subject = comment.subject, .length = 1, .keys = position + 1}}});
    if (position == 0) stack.Remember(slice, rig.encodings);
    weights.Find(kEmbedding, {}).Apply(device(), stack.Forward(slice, 0), logits);
    EXPECT_LT(testing::RelativeError(DownloadOperands(device(), logits), expected[position]),
              mixed() ? 2e-3 : 2e-6);
  }
}

std::vector<Prompt> PromptsFor(std::span<const Comment> comments) {
  std::vector<Prompt> prompts;
  for (const Comment& comment : comments) {
    prompts.push_back({comment.subject, Random(1, "draws").Fork(prompts.size())});
  }
  return prompts;
}

// Random weights repeat one token, so the draws are spread, and each is held to the top-p rule.
TEST_P(DecoderTest, DrawsWithItsCacheWhatThePlainDecoderAllows) {
  constexpr SamplingOptions kOptions = {.top_p = 0.3F, .temperature = 3};
  DecoderShape shape = kOddShape;
  shape.max_length = 14;
  DecoderRig rig(device(), shape, kNoDropout);
  // Comments are the longer for an unlikely end token.
  Fill(device(), rig.parameters.Weights(kEmbedding).Rows(kEndToken, 1), 0);
  std::fill_n(&rig.plain.tensors[kEmbedding][kEndToken * shape.width], shape.width, 0);
  const std::vector<Prompt> prompts = PromptsFor(RandomComments(shape.vocabulary, {1, 1}));
  const auto texts =
      Sampler(device(), shape, rig.parameters, kOptions, 3).Generate(rig.encodings, prompts);
  for (size_t index = 0; index < prompts.size(); ++index) {
    ASSERT_EQ(texts[index].size(), shape.max_length);
    EXPECT_GT(std::set(texts[index].begin(), texts[index].end()).size(), 2);
    const Rows logits = rig.plain.Logits({prompts[index].subject, texts[index]}, kNoise);
    for (int position = 0; position < shape.max_length; ++position) {
      const double bar = logits[position][texts[index][position]] + 10 * loss_tolerance();
      double total = 0;
      double likelier = 0;
      for (const double logit : std::span(logits[position]).subspan(kEndToken)) {
        total += std::exp(logit / kOptions.temperature);
        if (logit > bar) likelier += std::exp(logit / kOptions.temperature);
      }
      EXPECT_LE(likelier / total, kOptions.top_p + loss_tolerance()) << position;
    }
  }
}

TEST_P(DecoderTest, WritesACommentWhateverElseIsInTheBatch) {
  constexpr DecoderShape kShape = {1, 16, 2, 8, 8, 12, 8};
  DecoderRig rig(device(), kShape, kNoDropout);
  Sampler sampler(device(), kShape, rig.parameters, {.top_p = 1, .temperature = 4}, 6);
  const std::vector<Prompt> prompts = PromptsFor(RandomComments(8, std::vector(6, 1)));
  const auto together = sampler.Generate(rig.encodings, prompts);
  std::set<size_t> lengths;
  for (size_t index = 0; index < prompts.size(); ++index) {
    EXPECT_EQ(sampler.Generate(rig.encodings, {&prompts[index], 1})[0], together[index]);
    for (const int32_t id : together[index]) EXPECT_GT(id, kEndToken);
    lengths.insert(together[index].size());
  }
  EXPECT_GT(lengths.size(), 2);
}

ON_EVERY_DEVICE(DecoderTest);

TEST(DecoderOnCpuTest, HasThePublishedSize) {
  Layout layout;
  DecoderShape().AddSegments(layout);
  EXPECT_NEAR(layout.TrainedWeights(), 27.7e6, 0.05e6);
}

TEST(DecoderOnCpuTest, GivesTheSameWithAnyNumberOfThreads) {
  const std::unique_ptr<Device> device = cpu::NewDevice();
  // Slices fill up with comments first, and later with tokens.
  std::vector<int> lengths(65, 1);
  lengths.resize(DecoderRig::kMostComments, 40);
  const RandomComments comments(kEvenShape.vocabulary, lengths);
  const int threads = ThreadCount();
  std::vector<Tensors> gradients;
  // In the last, the threads have no gradients of their own, and share each operation.
  for (const auto& [count, copied] : {std::pair(1, 1 << 20), {3, 1 << 20}, {3, 0}}) {
    SetThreadCount(count);
    DecoderRig rig(*device, kEvenShape, {.most_copied_gradients = copied});
    testing::CheckFinishedGradients(rig.parameters, [&] { rig.Step(comments, kNoise.Fork(1)); });
    rig.TakeGradients();
    ExpectMetrics(rig.Step(comments, kNoise), rig.plain.Metrics(comments, kNoise), 1e-6);
    gradients.push_back(rig.TakeGradients());
  }
  SetThreadCount(threads);
  ExpectTensors(gradients[1], gradients[0], 1e-5);
  ExpectTensors(gradients[2], gradients[0], 1e-5);
}

TEST(DecoderOnCpuTest, RefusesWhatDoesNotFit) {
  const std::unique_ptr<Device> device = cpu::NewDevice();
  DecoderRig rig(*device, kEvenShape, {});
  EXPECT_FAILS(rig.Evaluate(RandomComments(32, {41})), "1 to 40 tokens, found 41");
  EXPECT_FAILS(rig.Evaluate(RandomComments(9000, {9})), "a token from 1 to 31");
  EXPECT_FAILS(rig.Evaluate(RandomComments(32, std::vector(81, 1))), "found 81 with 81");
  EXPECT_FAILS(rig.Evaluate(RandomComments(32, std::vector(26, 40))), "found 26 with 1040");
  EXPECT_FAILS(DecoderShape{.heads = 7}.Check(), "a divisor of the width 512, found 7");
}

// As tests/bench/commentary_torch.py reads it.
void WriteBatch(const DecoderRig& rig, std::span<const Comment> comments, const std::string& path) {
  const DecoderShape& shape = rig.plain.shape;
  const int64_t count = comments.size();
  std::vector<int64_t> tokens(count * shape.max_length);
  std::vector<int64_t> subjects;
  for (int64_t index = 0; index < count; ++index) {
    const Subject& subject = comments[index].subject;
    subjects.insert(subjects.end(), {subject.before, subject.after, subject.black_to_move});
    std::ranges::copy(comments[index].tokens, &tokens[index * shape.max_length]);
  }
  const Shape encodings = {RandomComments::kPositions, kVectorsPerPosition, shape.memory_width};
  Output output(path, IfExists::kReplace);
  WriteSafetensors(output, {},
                   {{{"tokens", {count, shape.max_length}, "I64"}, tokens.data()},
                    {{"subjects", {count, 3}, "I64"}, subjects.data()},
                    {{"encodings", encodings}, rig.plain.encodings.data()}});
  output.CommitDurably();
}

TEST(DecoderOnCpuTest, AgreesWithPyTorchOnPaddedComments) {
  const testing::TempDir dir;
  SKIP_WITHOUT_TORCH();
  const std::unique_ptr<Device> device = cpu::NewDevice();
  DecoderRig rig(*device, kOddShape, kNoDropout);
  const RandomComments comments(kOddShape.vocabulary, {4, 28, 40, 1});
  WriteModel(rig.model, *OpenModelOutput(dir / "model"));
  WriteBatch(rig, comments, dir / "batch");
  const std::string script = std::filesystem::absolute("tests/bench/commentary_torch.py");
  std::istringstream lines(ShellOk(dir, "python3 -B '" + script + "' gradients model batch").out);
  Tensors printed;
  for (std::string name, line; lines >> name && std::getline(lines, line);) {
    ParseValue(Trim(line), printed[name]);
  }
  ASSERT_TRUE(printed.contains("metrics"));
  ExpectMetrics(rig.Step(comments, kNoise), printed.extract("metrics").mapped(), 1e-6);
  ExpectTensors(rig.TakeGradients(), printed, 1e-5);
}

}  // namespace
}  // namespace hone::commentary
