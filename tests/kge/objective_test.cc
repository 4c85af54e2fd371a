// The objective and the ranking on awkward shapes, against plain formulas in double precision.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/threads.h"
#include "compute/cpu/cpu_device.h"
#include "kge/initialize.h"
#include "kge/plain_formulas.h"
#include "kge/task.h"
#include "nnet/transfer.h"
#include "support/devices.h"

namespace hone::kge::testing {
namespace {

using enum Scorer;
using hone::testing::RelativeError;
using ObjectiveTest = hone::testing::DeviceTest;

// Every scorer but ConvE. Halves of 19 end in ever narrower lanes; halves of 8 take the GPU's wide
// ones.
std::vector<Architecture> Shapes() {
  std::vector<Architecture> shapes;
  for (const Scorer scorer :
       {kComplEx, kDistMult, kCp, kSimplE, kRescal, kTucker, kTransE, kRotatE}) {
    for (const int dimension : {38, 16}) {
      shapes.push_back({.scorer = scorer,
                        .dimension = dimension,
                        .relation_dimension = 5,
                        .distance_norm = dimension == 16 ? 2 : 1,
                        .reciprocal = dimension == 16,
                        .wildcards = true,
                        .entity_count = 21,
                        .relation_count = 3});
    }
  }
  return shapes;
}

ObjectiveOptions Smoothed(const std::string& queries, Loss loss) {
  ObjectiveOptions options;
  options.queries = queries;
  options.loss = loss;
  options.bce_offset = loss == Loss::kBce ? 0.5F : 0;
  options.smoothing = 0.1F;
  return options;
}

// Everything on that has a gradient.
ObjectiveOptions Regularized(const Architecture& net) {
  ObjectiveOptions options = Smoothed(net.scorer == kConvE ? "sp_,_po,_p^" : "all,s_o:3,sp_2",
                                      net.reciprocal ? Loss::kKl : Loss::kBce);
  options.predict_reciprocals = net.reciprocal && net.scorer != kConvE;
  options.dropout = {0.2F, 0.3F, 0.2F, 0.3F};
  options.penalty = {.kind = net.reciprocal ? PenaltyKind::kN3 : PenaltyKind::kLp,
                     .weighted = net.reciprocal,
                     .entities = 0.05F,
                     .relations = 0.01F,
                     .core = net.scorer == kTucker ? 0.5F : 0};
  return options;
}

std::vector<Architecture> ShapesWithConvE() {
  std::vector<Architecture> shapes = Shapes();
  shapes.push_back({.scorer = kConvE,
                    .dimension = 18,
                    .wildcards = true,
                    .entity_count = 21,
                    .relation_count = 3});
  return shapes;
}

std::string Name(const Architecture& net) {
  return net.ScorerName() + " " + std::to_string(net.dimension);
}

std::vector<float> Flat(const Model& model) {
  std::vector<float> values;
  for (const Tensor& tensor : model.tensors) {
    values.insert(values.end(), tensor.floats().begin(), tensor.floats().end());
  }
  return values;
}

void ExpectSame(const BatchResult& actual, const BatchResult& expected, double tolerance) {
  EXPECT_NEAR(actual.loss, expected.loss, tolerance * expected.loss);
  EXPECT_NEAR(actual.penalty, expected.penalty, tolerance * expected.penalty);
  const std::vector<float> gradients = Flat(expected.gradients);
  EXPECT_LT(RelativeError(Flat(actual.gradients),
                          std::vector<double>(gradients.begin(), gradients.end())),
            tolerance);
}

TEST_P(ObjectiveTest, LossesOfAllTypesEqualThePlainFormulas) {
  std::vector<Architecture> shapes = Shapes();
  // Rows so long that a whole block of threads shares each.
  shapes.push_back({.dimension = 6, .wildcards = true, .entity_count = 2101, .relation_count = 2});
  for (const Architecture& net : shapes) {
    const auto scene = RandomScene(net, net.scorer == kTucker ? 6 : 30);
    for (const Loss loss : {Loss::kKl, Loss::kBce}) {
      const ObjectiveOptions options = Smoothed("all,s_o:0.5,_^o2:2", loss);
      const double expected = PlainLoss(scene, options);
      EXPECT_NEAR(RunBatch(device(), scene, options).loss, expected,
                  (mixed() ? 1e-3 : 1e-5) * expected)
          << Name(net);
    }
  }
}

TEST(ObjectiveOnCpu, GradientsEqualFiniteDifferences) {
  const std::unique_ptr<Device> device = cpu::NewDevice();
  for (const Architecture& net : ShapesWithConvE()) {
    const auto scene = RandomScene(net, 40);
    const ObjectiveOptions options = Regularized(net);
    const BatchResult result = RunBatch(*device, scene, options);
    // A longer step would take some of ConvE's ReLUs round their corner.
    const double step = net.scorer == kConvE ? 1e-4 : 4e-3;
    const Layout layout = net.MakeLayout();
    for (const Segment& segment : layout.segments()) {
      if (segment.rate == 0) continue;
      const std::span<const float> gradient = result.gradients[segment.name];
      // Along the gradient with random weights, which keeps the slope far above the rounding, and
      // along a random direction, which shows a part of the gradient that is missing.
      for (const bool follows : {true, false}) {
        std::vector<float> direction = hone::testing::RandomFloats(gradient.size(), 3);
        double slope = 0;
        double squares = 0;
        for (size_t i = 0; i < gradient.size(); ++i) {
          if (follows) direction[i] = std::copysign(direction[i], gradient[i]);
          slope += direction[i] * gradient[i];
          squares += direction[i] * direction[i];
        }
        const auto cost = [&](double distance) {
          auto moved = scene;
          const std::span<float> weights = moved.model[segment.name];
          for (size_t i = 0; i < weights.size(); ++i) {
            weights[i] += distance * direction[i] / std::sqrt(squares);
          }
          const BatchResult there = RunBatch(*device, moved, options);
          return there.loss + there.penalty;
        };
        // The cost has seven digits, and absolute values and ReLUs have corners.
        const double tolerance =
            1e-7 * result.loss / step + 2e-3 * result.GradientNorm({segment.name});
        EXPECT_NEAR((cost(step) - cost(-step)) / (2 * step), slope / std::sqrt(squares), tolerance)
            << Name(net) << ", " << segment.name;
      }
    }
  }
}

TEST_P(ObjectiveTest, NeitherTheDeviceNorSubBatchesChangeTheGradients) {
  const std::unique_ptr<Device> host = cpu::NewDevice();
  for (const Architecture& net : ShapesWithConvE()) {
    SCOPED_TRACE(Name(net));
    const auto scene = RandomScene(net, 40);
    for (const bool drops : {true, false}) {
      ObjectiveOptions options = Regularized(net);
      if (!drops) options.dropout = {};
      const BatchResult expected = RunBatch(*host, scene, options);
      if (net.scorer != kConvE) options.sub_batch_size = 37;
      // A rounded product can put one of ConvE's ReLUs on its other side.
      const double rounding = net.scorer == kConvE ? 3e-2 : 3e-3;
      ExpectSame(RunBatch(device(), scene, options), expected, mixed() ? rounding : 1e-5);
    }
  }
}

TEST(ObjectiveOnCpu, ThreadsChangeNoBit) {
  const std::unique_ptr<Device> device = cpu::NewDevice();
  for (const Scorer scorer : {kComplEx, kRescal, kRotatE}) {
    const Architecture net = {.scorer = scorer,
                              .dimension = scorer == kRescal ? 70 : 260,
                              .wildcards = true,
                              .entity_count = 600,
                              .relation_count = 3};
    const auto scene = RandomScene(net, 200);
    SetThreadCount(1);
    const BatchResult alone = RunBatch(*device, scene, Regularized(net));
    SetThreadCount(3);
    const BatchResult together = RunBatch(*device, scene, Regularized(net));
    EXPECT_EQ(alone.loss, together.loss);
    EXPECT_TRUE(Flat(alone.gradients) == Flat(together.gradients)) << Name(net);
  }
  SetThreadCount(AvailableCores());
}

TEST_P(ObjectiveTest, MixedBatchesReplayOneShapeAndAnEpochKeepsItsShortEnd) {
  const Architecture net = {
      .dimension = 16, .wildcards = true, .entity_count = 150, .relation_count = 3};
  const auto scene = RandomScene(net, 500);
  const ObjectiveOptions options = Smoothed("all", Loss::kKl);
  Parameters parameters = UploadModel(device(), scene.model, net.MakeLayout());
  const GraphTaskInputs inputs = {device(), net, parameters, scene.graph, options, {}, 256, 1};
  GraphTask task(inputs);
  const Buffer<double> sums(device(), 2);
  const std::unique_ptr<Replayer> replayer = device().NewReplayer();
  int64_t examples = 0;
  ASSERT_GT(task.batches_per_epoch(), 3);
  for (int64_t step = 0; step < task.batches_per_epoch(); ++step) {
    const Batch batch = task.NextBatch(256, 0);
    EXPECT_EQ(batch.shape, 0);
    EXPECT_EQ(batch.examples < 256, step + 1 == task.batches_per_epoch());
    replayer->Run(batch.shape, [&] { task.Step(sums.data()); });
    examples += batch.examples;
  }
  const double expected = PlainLoss(scene, options);
  EXPECT_NEAR(sums.Download()[0] / examples, expected, (mixed() ? 1e-3 : 1e-5) * expected);
  const Evaluation forward = MeasureLoss(inputs);
  EXPECT_EQ(forward.examples, examples);
  EXPECT_NEAR(forward.metrics[0], expected, 1e-5 * expected);
}

TEST_P(ObjectiveTest, TheSharesOfRanksAddUpToTheirBatches) {
  // With dropout, and penalties that are weighted, unweighted and on a core.
  for (const Architecture& net : Shapes()) {
    if (net.scorer != kComplEx && net.scorer != kTucker) continue;
    SCOPED_TRACE(Name(net));
    const auto scene = RandomScene(net, 20);
    const ObjectiveOptions options = Regularized(net);
    const auto epoch = [&](int size) {
      Parameters parameters = UploadModel(device(), scene.model, net.MakeLayout());
      const Buffer<double> sums(device(), 2);
      int64_t examples = 0;
      for (int rank = 0; rank < size; ++rank) {
        Ranks ranks(rank, size);
        GraphTask task(
            {device(), net, parameters, scene.graph, options, {}, 600 / size, 1, true, ranks});
        EXPECT_EQ(task.examples_per_pass(), 600);
        // The second batch has one example, so it leaves ranks empty.
        for (int step = 0; step < 2; ++step) {
          const Batch batch = task.NextBatch(task.examples() - 1, 0);
          if (batch.examples > 0) task.Step(sums.data());
          examples += batch.examples;
        }
      }
      return BatchResult{
          examples, sums.Download()[0], sums.Download()[1],
          DownloadModel(device(), {}, parameters.layout, parameters.gradients.data())};
    };
    const BatchResult alone = epoch(1);
    const BatchResult shared = epoch(3);
    EXPECT_EQ(shared.examples, alone.examples);
    ExpectSame(shared, alone, mixed() ? 3e-3 : 1e-5);
  }
}

TEST_P(ObjectiveTest, ABatchOfOneKindOfQueryTakesTheWiderShape) {
  const Architecture net = {.dimension = 8, .entity_count = 150, .relation_count = 3};
  auto scene = RandomScene(net, 500);
  // Its queries come first, and in a shuffled batch they would be well under the whole.
  const BatchResult mixed_types =
      RunBatch(device(), scene, Smoothed("s_o,sp_,_po", Loss::kKl), 300);
  ExpectSame(mixed_types, RunBatch(device(), scene, Smoothed("s_o", Loss::kKl), 300), 1e-5);
}

TEST_P(ObjectiveTest, DropoutDropsItsShareAndKeepsTheMean) {
  const Architecture net = {
      .scorer = kDistMult, .dimension = 200, .entity_count = 1, .relation_count = 1};
  auto scene = RandomScene(net, 1);
  std::ranges::fill(scene.model["entities"], 1.0F);
  std::ranges::fill(scene.model["relations"], 1.0F);
  const Parameters parameters = UploadModel(device(), scene.model, net.MakeLayout());
  const Buffer<uint64_t> key(device(), 1);
  const Buffer<Query> queries(device(), std::vector<Query>(200, {{0, 0, 0}, kObject}));
  const Buffer<float> vectors(device(), 200 * 200);
  const auto encoder = NewEncoder({device(), net, parameters, true, {0.2F, 0.5F}, key.data()}, 200);
  const auto masks = [&](uint64_t step) {
    key.Upload({&step, 1});
    encoder->Forward({queries.data(), 200}, false, Matrix::Of(vectors.data(), 200, 200));
    return vectors.Download();
  };
  const std::vector<float> first = masks(MixBits(1));
  const std::vector<float> second = masks(MixBits(2));
  // Four standard deviations, if the masks of slots, queries and steps are independent.
  EXPECT_NEAR(std::ranges::count(first, 2.5F), 16000, 400);
  EXPECT_NEAR(std::ranges::count(first, 0.0F), 24000, 400);
  EXPECT_NEAR(std::inner_product(first.begin(), first.end(), second.begin(), 0.0) / 40000, 1, 0.05);
  EXPECT_NEAR(std::inner_product(first.begin() + 200, first.end(), first.begin(), 0.0) / 39800, 1,
              0.05);
}

TEST(InitializeTest, EachDistributionHasItsRangeAndDeviation) {
  const Architecture net = {.dimension = 100, .entity_count = 700, .relation_count = 1};
  const auto check = [&](const InitOptions& options, double mean, double deviation,
                         double highest) {
    const std::vector<float> values = Flat(NewModel(net, options, 1));
    const std::span<const float> entities = std::span(values).first(70000);
    const double found = std::accumulate(entities.begin(), entities.end(), 0.0) / 70000;
    const double squares =
        std::inner_product(entities.begin(), entities.end(), entities.begin(), 0.0);
    EXPECT_NEAR(found, mean, 0.02 * deviation);
    EXPECT_NEAR(std::sqrt(squares / 70000 - found * found), deviation, 0.02 * deviation);
    EXPECT_NEAR(std::ranges::max(entities), highest, 0.2 * highest);
  };
  using enum Initializer;
  using std::numbers::sqrt3;
  check({kNormal, 2, {}}, 0, 2, 4.3 * 2);
  check({kUniform, 1, -3}, -1, 2 / sqrt3, 1);
  check({kXavierNormal, {}, {}}, 0, 0.05, 4.3 * 0.05);
  check({kXavierUniform, 2, {}}, 0, 0.1, 0.1 * sqrt3);
}

TEST_P(ObjectiveTest, ConstraintsNormalizeRowsAndWrapAngles) {
  const Architecture net = {
      .scorer = kRotatE, .dimension = 10, .entity_count = 9, .relation_count = 2};
  auto scene = RandomScene(net, 5);
  for (float& angle : scene.model["relations"]) angle *= 5;
  const Parameters parameters = UploadModel(device(), scene.model, net.MakeLayout());
  Constraints({device(), net, parameters}, {.entity_norm = 3}).Restore();
  const Model model = DownloadModel(device(), {}, parameters.layout, parameters.weights.data());
  for (int row = 0; row < net.entity_count; ++row) {
    double cubes = 0;
    for (const float x : model["entities"].subspan(row * 10, 10)) cubes += std::pow(std::abs(x), 3);
    EXPECT_NEAR(cubes, 1, 1e-5);
  }
  for (size_t i = 0; i < model["relations"].size(); ++i) {
    EXPECT_NEAR(model["relations"][i],
                std::remainder(scene.model["relations"][i], 2 * std::numbers::pi), 1e-5);
  }
}

TEST_P(ObjectiveTest, ConvEsRunningStatisticsApproachThoseOfItsBatch) {
  const Architecture net = {
      .scorer = kConvE, .dimension = 8, .entity_count = 90, .relation_count = 3};
  const auto scene = RandomScene(net, 250);
  ObjectiveOptions options;
  options.queries = "_po";
  Parameters parameters = UploadModel(device(), scene.model, net.MakeLayout());
  const GraphTaskInputs inputs = {device(), net, parameters, scene.graph, options, {}, 999, 1};
  const double trained = RunBatch(device(), scene, options).loss;
  EXPECT_GT(std::abs(MeasureLoss(inputs).metrics[0] - trained), 0.1);
  GraphTask task(inputs);
  const Buffer<double> sums(device(), 2);
  task.NextBatch(999, 0);
  for (int step = 0; step < 80; ++step) {
    // An asynchronous update replaces all weights.
    const std::vector<float> served = parameters.weights.Download();
    task.Step(sums.data());
    parameters.weights.Upload(served);
    task.Commit(nullptr);
  }
  // What is left is the running variance being unbiased.
  EXPECT_NEAR(MeasureLoss(inputs).metrics[0], trained, 0.01);
}

// The rank of a triple's answer, from all candidates' scores.
int64_t PlainRank(const std::vector<double>& scores, int32_t answer,
                  std::span<const int32_t> known) {
  int64_t rank = 1;
  for (int32_t other = 0; other < std::ssize(scores); ++other) {
    rank += scores[other] > scores[answer] && !std::ranges::binary_search(known, other);
  }
  return rank;
}

TEST_P(ObjectiveTest, RanksOfEveryTypeLieBetweenTheBestAndTheWorstInSmallBlocks) {
  for (const bool wildcards : {true, false}) {
    const Architecture net = {.dimension = 6,
                              .wildcards = wildcards,
                              .entity_count = wildcards ? 1030 : 19,
                              .relation_count = 4};
    const auto scene = RandomScene(net, 60);
    const Parameters parameters = UploadModel(device(), scene.model, net.MakeLayout());
    Ranker best(device(), net, parameters, scene.graph, Filter::kTrain, Ties::kBest, 20000);
    Ranker worst(device(), net, parameters, scene.graph, Filter::kTrain, Ties::kWorst);
    int64_t slack = 0;
    for (const QueryType type : kQueryTypes) {
      const QueryIndex known(type, scene.graph.train);
      const std::vector<Placing> lows = best.Rank(type, scene.graph.valid);
      const std::vector<Placing> highs = worst.Rank(type, scene.graph.valid);
      for (size_t i = 0; i < lows.size(); ++i) {
        Triple triple = scene.graph.valid[i];
        const bool takes_best = type.HasWildcard() && !wildcards;
        std::vector<double> scores =
            PlainScores(scene, takes_best ? QueryType{type.target} : type, triple);
        for (int value = 0; takes_best && value < (type.wildcard == kRelation ? 4 : 19); ++value) {
          triple[type.wildcard] = value;
          std::ranges::transform(scores, PlainScores(scene, {type.target}, triple), scores.begin(),
                                 [](double a, double b) { return std::max(a, b); });
        }
        const int64_t rank = PlainRank(scores, triple[type.target], known.AnswersTo(triple));
        EXPECT_LE(lows[i].rank, rank) << type.Name();
        EXPECT_GE(highs[i].rank, rank) << type.Name();
        slack += highs[i].rank - lows[i].rank;
      }
    }
    EXPECT_LT(slack, 20);
  }
}

TEST_P(ObjectiveTest, ARankerFollowsTheTriplesThatItIsGiven) {
  const Architecture net = {.dimension = 6, .entity_count = 40, .relation_count = 2};
  const auto scene = RandomScene(net, 200);
  const Parameters parameters = UploadModel(device(), scene.model, net.MakeLayout());
  const std::span<const Triple> triples = std::span(scene.graph.train).first(12);
  Ranker plain(device(), net, parameters, scene.graph, Filter::kAll, Ties::kBest);
  const std::vector<Placing> expected = plain.Rank(kObjectQuery, triples);
  Ranker ranker(device(), net, parameters, scene.graph, Filter::kAll, Ties::kBest);
  ranker.AskOnly(triples);
  for (const int first : {0, 0, 6, 0}) {
    EXPECT_TRUE(std::ranges::equal(ranker.Rank(kObjectQuery, triples.subspan(first, 6)),
                                   std::span(expected).subspan(first, 6), {}, &Placing::rank,
                                   &Placing::rank));
  }
}

TEST_P(ObjectiveTest, AScoreThatIsNotANumberRanksLast) {
  const Architecture net = {.dimension = 4, .entity_count = 20, .relation_count = 1};
  auto scene = RandomScene(net, 5);
  scene.model["entities"][19 * 4] = NAN;
  const Parameters parameters = UploadModel(device(), scene.model, net.MakeLayout());
  Ranker ranker(device(), net, parameters, scene.graph, Filter::kNone, Ties::kRoundedMean);
  const std::vector<Placing> placings =
      ranker.Rank(kObjectQuery, std::vector<Triple>{{0, 0, 19}, {19, 0, 3}});
  EXPECT_EQ(placings[0].rank, 20);
  // All twenty tie.
  EXPECT_EQ(placings[1].rank, 11);
}

ON_EVERY_DEVICE(ObjectiveTest);

}  // namespace
}  // namespace hone::kge::testing
