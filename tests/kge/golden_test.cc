// Against values that LibKGE and its pre-training fork computed.

#include <cmath>

#include "kge/task.h"
#include "kge/toy_model.h"
#include "nnet/transfer.h"
#include "optim/optimizer.h"
#include "support/devices.h"
#include "support/parse_options.h"
#include "support/testing.h"

namespace hone::kge::testing {
namespace {

using hone::testing::Row;

class GoldenTest : public hone::testing::DeviceTest {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_DATA();
    DeviceTest::SetUp();
  }

  static std::vector<Row> Table(const std::string& name, size_t rows) {
    std::vector<Row> table = hone::testing::ReadTable(hone::testing::DataPath("kg/golden/" + name));
    EXPECT_EQ(table.size(), rows);
    return table;
  }

  static void ExpectExact(double actual, const Row& row, const std::string& column,
                          double tolerance = 1e-5) {
    const double expected = std::stod(row.at(column));
    EXPECT_NEAR(actual, expected, tolerance * std::max(1.0, std::abs(expected)))
        << column << " of " << ::testing::PrintToString(row);
  }
  // Training in mixed precision rounds operands and scores to 11 bits.
  void Expect(double actual, const Row& row, const std::string& column) const {
    ExpectExact(actual, row, column, mixed() ? 2e-3 : 1e-5);
  }

  void ExpectLoss(const Scene& scene, ObjectiveOptions options, const Row& row) {
    options.loss = row.at("loss") == "kl" ? Loss::kKl : Loss::kBce;
    options.smoothing = std::stof(row.at("smoothing"));
    options.smoothing_form = SmoothingForm::kLibKge;
    const BatchResult result = RunBatch(device(), scene, options);
    ExpectExact(result.examples, row, "examples");
    Expect(result.loss, row, "value");
    Expect(result.GradientNorm({"entities"}), row, "grad_entity");
    Expect(result.GradientNorm({"relations"}), row, "grad_relation");
    if (row.contains("grad_other")) {
      Expect(result.GradientNorm({"core", "convolution", "projection"}), row, "grad_other");
    }
  }
};

Regime RegimeOf(const Row& row) {
  return row.at("regime") == "KvsAll" ? Regime::kKvsAll : Regime::kOneVsAll;
}

TEST_P(GoldenTest, Scores) {
  for (const Row& row : Table("scores.tsv", 240)) {
    const auto scene = ToyScene(row.at("model"), row.at("model") == "conve");
    const Parameters parameters = UploadModel(device(), scene.model, scene.net.MakeLayout());
    const Triple query = {row.at("subject")[1] - '0', row.at("relation")[1] - '0'};
    int calls = 0;
    QueryScorer(device(), scene.net, parameters)
        .Score(kObjectQuery, {&query, 1}, [&](int64_t, std::span<const float> scores) {
          ++calls;
          for (int i = 0; i < 8; ++i) ExpectExact(scores[i], row, "e" + std::to_string(i));
        });
    EXPECT_EQ(calls, 1);
  }
}

TEST_P(GoldenTest, LinkLosses) {
  for (const Row& row : Table("link-losses.tsv", 95)) {
    ObjectiveOptions options;
    options.regime = RegimeOf(row);
    ExpectLoss(ToyScene(row.at("model"), row.at("reciprocal") == "1"), options, row);
  }
}

TEST_P(GoldenTest, HybridLosses) {
  for (const Row& row : Table("hybrid-losses.tsv", 152)) {
    ObjectiveOptions options;
    options.labels = row.at("labels") == "count" ? LabelKind::kCount : LabelKind::kSet;
    // The trainer refuses this pair, whose loss has no minimum.
    if (options.labels == LabelKind::kCount && row.at("loss") == "bce") continue;
    options.queries = row.at("query") != "mixed"
                          ? row.at("query")
                          : "sp_,_po,s_o:0.5,s^_:0.25,_^o:0.25,^p_:2,_p^:2,s_^:0.125,^_o:0.125,"
                            "sp_2:0.75";
    ExpectLoss(ToyScene(row.at("model"), false, true), options, row);
  }
}

TEST_P(GoldenTest, Penalties) {
  for (const Row& row : Table("penalties.tsv", 32)) {
    const auto scene = ToyScene("complex", row.at("reciprocal") == "1");
    ObjectiveOptions options;
    options.regime = RegimeOf(row);
    const BatchResult plain = RunBatch(device(), scene, options, 6);
    for (const bool of_entities : {true, false}) {
      options.penalty = {.kind = row.at("kind") == "n3" ? PenaltyKind::kN3 : PenaltyKind::kLp,
                         .power = std::stoi(row.at("p")),
                         .weighted = row.at("weighted") == "1",
                         .entities = of_entities ? 0.1F : 0,
                         .relations = of_entities ? 0 : 0.05F};
      BatchResult result = RunBatch(device(), scene, options, 6);
      const std::string tensor = of_entities ? "entities" : "relations";
      const std::span<float> gradients = result.gradients[tensor];
      for (size_t i = 0; i < gradients.size(); ++i) gradients[i] -= plain.gradients[tensor][i];
      ExpectExact(result.penalty, row, of_entities ? "entity_penalty" : "relation_penalty");
      ExpectExact(result.GradientNorm({tensor}), row,
                  of_entities ? "grad_entity" : "grad_relation");
    }
  }
}

TEST_P(GoldenTest, Steps) {
  const std::vector<Row> table = Table("steps.tsv", 15);
  const auto scene = ToyScene("complex", true);
  ObjectiveOptions objective;
  objective.penalty = {
      .kind = PenaltyKind::kN3, .weighted = true, .entities = 0.05F, .relations = 0.05F};
  for (size_t first = 0; first < table.size(); first += 5) {
    Parameters parameters = UploadModel(device(), scene.model, scene.net.MakeLayout());
    GraphTask task({device(), scene.net, parameters, scene.graph, objective, {}, 100, 0});
    Optimizer optimizer(device(), parameters,
                        hone::testing::ParseOptions<OptimizerOptions>(
                            "--optimizer=" + table[first].at("optimizer")));
    const Buffer<double> sums(device(), 3);
    const std::unique_ptr<Replayer> replayer = device().NewReplayer();
    for (const Row& row : std::span(table).subspan(first, 5)) {
      const Batch batch = task.NextBatch(100, 0);
      optimizer.BeginStep(std::stoi(row.at("step")), std::stod(row.at("lr")),
                          1 / (batch.weight * task.traits().gradient_scale));
      replayer->Run(batch.shape, [&] {
        sums.Zero();
        task.Step(sums.data());
        optimizer.Update(sums.data(), sums.data() + 2);
      });
      const std::vector<double> metrics = sums.Download();
      Expect((metrics[0] - metrics[1]) / batch.weight, row, "loss_before");
      Expect(metrics[1] / batch.weight, row, "penalty_before");
      const BatchResult weights = {
          .gradients = DownloadModel(device(), {}, parameters.layout, parameters.weights.data())};
      Expect(weights.GradientNorm({"entities"}), row, "entity_norm_after");
      Expect(weights.GradientNorm({"relations"}), row, "relation_norm_after");
    }
  }
}

TEST_P(GoldenTest, Ranking) {
  const std::map<std::string, Ties> ties = {{"rounded_mean_rank", Ties::kRoundedMean},
                                            {"best_rank", Ties::kBest},
                                            {"worst_rank", Ties::kWorst}};
  const Choices<Filter> names = FilterNames();
  const std::map<std::string, Filter> filters(names.begin(), names.end());
  for (const Row& row : Table("ranking.tsv", 60)) {
    const auto scene = ToyScene(row.at("model"), row.at("reciprocal") == "1");
    const Parameters parameters = UploadModel(device(), scene.model, scene.net.MakeLayout());
    Ranker ranker(device(), scene.net, parameters, scene.graph, filters.at(row.at("filter")),
                  ties.at(row.at("ties")));
    RankMetrics ranks;
    for (const QueryType type : {kObjectQuery, kSubjectQuery}) {
      ranks.Add(
          ranker.Rank(type, row.at("split") == "test" ? scene.graph.test : scene.graph.valid));
    }
    ExpectExact(ranks.MeanRank(), row, "mean_rank");
    ExpectExact(ranks.Mrr(), row, "mrr");
    ExpectExact(ranks.Hits(1), row, "hits1");
    ExpectExact(ranks.Hits(3), row, "hits3");
  }
}

ON_EVERY_DEVICE(GoldenTest);

}  // namespace
}  // namespace hone::kge::testing
