// --fused-loss against the plain formulas, the CPU's gradients and the GPU's separate passes.

#include <cmath>

#include "compute/cpu/cpu_device.h"
#include "kge/plain_formulas.h"
#include "kge/sample_graphs.h"
#include "kge/training.h"
#include "support/devices.h"
#include "support/testing.h"

namespace hone::kge::testing {
namespace {

using enum Scorer;

class FusedLossTest : public hone::testing::DeviceTest {
 protected:
  BatchResult Run(const Scene& scene, ObjectiveOptions options, bool fused) {
    options.fused_loss = fused;
    return RunBatch(device(), scene, options);
  }

  static BatchResult RunOnCpu(const Scene& scene, const ObjectiveOptions& options) {
    return RunBatch(*cpu::NewDevice(), scene, options);
  }
};

// The worst among the tensors.
double GradientError(const BatchResult& actual, const BatchResult& expected) {
  double worst = 0;
  for (const Tensor& tensor : expected.gradients.tensors) {
    const std::vector<double> exact(tensor.floats().begin(), tensor.floats().end());
    worst = std::max(worst, hone::testing::RelativeError(actual.gradients[tensor.name], exact));
  }
  return worst;
}

std::vector<ObjectiveOptions> Losses(const std::string& queries) {
  std::vector<ObjectiveOptions> losses(4);
  for (ObjectiveOptions& options : losses) options.queries = queries;
  losses[1].smoothing = 0.1F;
  losses[2].smoothing = 0.3F;
  losses[2].smoothing_form = SmoothingForm::kLibKge;
  losses[3].smoothing = 0.1F;
  losses[3].loss = Loss::kBce;
  losses[3].bce_offset = 0.5F;
  return losses;
}

TEST_P(FusedLossTest, EveryProductScorerAgreesWithTheCpuAndTheSeparatePasses) {
  int turn = 0;
  for (const Scorer scorer : {kComplEx, kDistMult, kCp, kSimplE, kRescal, kTucker}) {
    const Architecture net = {.scorer = scorer,
                              .dimension = turn % 2 == 0 ? 38 : 16,
                              .relation_dimension = 5,
                              .wildcards = true,
                              .entity_count = 21,
                              .relation_count = 3};
    SCOPED_TRACE(net.ScorerName());
    const Scene scene = RandomScene(net, 40);
    ObjectiveOptions options = Losses("all,_po:3,sp_2:0.5")[turn++ % 4];
    if (options.loss == Loss::kKl) options.labels = LabelKind::kCount;
    if (turn % 3 == 0) options.dropout = {0.2F, 0.3F};
    if (turn % 2 == 0) options.sub_batch_size = 37;
    const BatchResult fused = Run(scene, options, true);
    for (const BatchResult& other : {RunOnCpu(scene, options), Run(scene, options, false)}) {
      EXPECT_NEAR(fused.loss, other.loss, 1e-3 * other.loss);
      EXPECT_LT(GradientError(fused, other), 3e-3);
    }
  }
}

TEST_P(FusedLossTest, TilesCoverAnyShape) {
  // One candidate; three steps of the product; a whole tile; rows that a whole block finishes.
  for (const auto& [entities, dimension, triples] :
       {std::tuple(1, 3, 2), {193, 131, 150}, {128, 64, 20}, {1100, 7, 20}}) {
    const Scene scene = RandomScene({.scorer = kDistMult,
                                     .dimension = dimension,
                                     .entity_count = entities,
                                     .relation_count = 3},
                                    triples);
    for (const ObjectiveOptions& options : Losses("sp_,_po")) {
      // The softmax of one candidate has no gradient to compare.
      if (entities == 1 && options.loss == Loss::kKl) continue;
      SCOPED_TRACE(std::to_string(entities) + " entities, " + std::to_string(options.smoothing));
      const BatchResult fused = Run(scene, options, true);
      const double loss = PlainLoss(scene, options);
      EXPECT_NEAR(fused.loss, loss, 1e-3 * loss);
      EXPECT_LT(GradientError(fused, RunOnCpu(scene, options)), 3e-3);
    }
  }
}

// All vectors are exact in 16 bits. Every score of a row is raised or lowered by `common`^2, and an
// entity's score with itself or its twin lies about 60 above the rest.
Scene SharpScene(float common, bool answers_are_right) {
  constexpr int kDimension = 40;
  constexpr int kEntities = 300;
  Scene scene = RandomScene({.scorer = kDistMult,
                             .dimension = kDimension,
                             .entity_count = kEntities,
                             .relation_count = 2},
                            40);
  const std::span<float> entities = scene.model["entities"];
  for (int i = 0; i < kEntities * kDimension; ++i) {
    const bool copies = i >= kEntities / 2 * kDimension && i % kDimension > 1;
    entities[i] = copies                ? entities[i - kEntities / 2 * kDimension]
                  : i % kDimension == 0 ? common
                                        : std::round(entities[i] * 24) / 8;
  }
  // This one's vector leaves no room for its row's factor.
  entities[7 * kDimension + 1] = 18;
  std::ranges::fill(scene.model["relations"], 1.0F);
  scene.model["relations"][0] = -1;
  if (!answers_are_right) return scene;
  scene.graph.train.clear();
  for (int entity = 0; entity < kEntities; entity += 7) {
    scene.graph.train.push_back({entity, entity % 2, entity});
  }
  return scene;
}

TEST_P(FusedLossTest, ScoresFarFromZeroKeepTheirDigits) {
  for (const auto& [common, right] :
       {std::pair(0.0F, true), {0.0F, false}, {8.0F, true}, {8.0F, false}}) {
    const Scene scene = SharpScene(common, right);
    for (const ObjectiveOptions& options : Losses("sp_")) {
      SCOPED_TRACE(::testing::Message() << common << " " << right << " " << options.smoothing);
      const BatchResult fused = Run(scene, options, true);
      const double loss = PlainLoss(scene, options);
      EXPECT_NEAR(fused.loss, loss, 1e-4 * loss);
      EXPECT_LT(GradientError(fused, RunOnCpu(scene, options)), 3e-3);
    }
  }
}

// The heavy type makes the others' factors small. Most entities get a gradient only as candidates.
TEST_P(FusedLossTest, TinyVectorsKeepTheirDigits) {
  constexpr int kDimension = 16;
  Scene scene = RandomScene(
      {.scorer = kDistMult, .dimension = kDimension, .entity_count = 300, .relation_count = 2}, 2);
  scene.graph.train = {{0, 0, 1}, {2, 1, 3}};
  for (const char* table : {"entities", "relations"}) {
    for (float& weight : scene.model[table]) weight *= 0.02F;
  }
  ObjectiveOptions options;
  options.queries = "sp_,s_o:1024";
  const auto of_candidates = [](const BatchResult& result) {
    return result.gradients["entities"].subspan(4 * kDimension);
  };
  const BatchResult exact = RunOnCpu(scene, options);
  const std::vector<double> expected(of_candidates(exact).begin(), of_candidates(exact).end());
  EXPECT_LT(hone::testing::RelativeError(of_candidates(Run(scene, options, true)), expected), 3e-3);
}

TEST_P(FusedLossTest, AScoreThatIsNotANumberReachesTheLoss) {
  Scene scene = RandomScene({.dimension = 4, .entity_count = 200, .relation_count = 1}, 3);
  scene.model["entities"][199 * 4] = NAN;
  for (const ObjectiveOptions& options : Losses("sp_")) {
    EXPECT_TRUE(std::isnan(Run(scene, options, true).loss));
  }
}

// The entities after a few large steps.
std::vector<float> Trained(const OptionValues& given) {
  const hone::testing::TempDir dir;
  hone::testing::WriteFile(dir / "facts.tsv",
                           hone::testing::FormatFacts(hone::testing::RandomFacts(3, 20, 3, 60)));
  OptionSet options;
  int threads = 1;
  options.Add("num-threads", &threads, "Every tool has it");
  GraphTrainer trainer(options);
  OptionValues values = given;
  values.insert({{"steps", "4"},
                 {"queries", "sp_,_p^,s_o"},
                 {"dimension", "16"},
                 {"entity-dropout", "0"},
                 {"relation-dropout", "0"},
                 {"label-smoothing", "0.1"},
                 {"init", "normal"},
                 {"init-scale", "0.4"},
                 {"optimizer", "sgd"},
                 {"learning-rate", "5"}});
  for (const auto& [name, value] : values) options.Set(name, value);
  trainer.Train(dir / "facts.tsv", dir / "model", 1);
  const Model model = ReadModel(dir / "model");
  return {model["entities"].begin(), model["entities"].end()};
}

// The update writes the tables' 16-bit copies, except where they are more than that.
TEST_P(FusedLossTest, TrainingFollowsTheCpuWhoeverMakesTheCopies) {
  for (OptionValues given : std::initializer_list<OptionValues>{
           {},
           {{"fused-loss", "true"}},
           {{"fused-loss", "true"}, {"entity-dropout", "0.2"}, {"normalize-relations", "2"}},
           {{"scorer", "tucker"}, {"learning-rate", "0.5"}, {"normalize-entities", "2"}}}) {
    given["use-gpu"] = "no";
    const std::vector<float> expected = Trained(given);
    given["use-gpu"] = "yes";
    EXPECT_LT(hone::testing::RelativeError(Trained(given),
                                           std::vector<double>(expected.begin(), expected.end())),
              1e-3);
  }
}

// Nothing else fuses.
INSTANTIATE_TEST_SUITE_P(, FusedLossTest, ::testing::Values(hone::testing::Backend::kGpuMixed),
                         hone::testing::BackendName);

}  // namespace
}  // namespace hone::kge::testing
