#include "base/text.h"
#include "chess/notation.h"
#include "games/training_data.h"
#include "nnet/transfer.h"
#include "policy/network_rig.h"
#include "policy/plain_network.h"
#include "policy/position_line.h"
#include "policy/runner.h"
#include "support/testing.h"

namespace hone::policy {
namespace {

constexpr Architecture kNet = {.blocks = 2, .channels = 5, .value_width = 3};

using PolicyRunnerTest = ConvolvingTest;

TEST_P(PolicyRunnerTest, RefreshGivesTheMeanOfTheBatchesOwnStatistics) {
  const testing::TempDir dir;
  testing::WriteFile(dir / "game.pgn", "[Result \"1-0\"]\n\ne4 e5 Bc4 Nc6 Qh5 Nf6 Qxf7# 1-0\n");
  const games::TrainingData data({dir / "game.pgn"}, {}, 1);
  const Model model = RandomModel(kNet, 1);
  const Parameters parameters = UploadModel(device(), model, kNet.layout());
  Runner(device(), kNet, parameters, {}, 3).Refresh(data, 5);
  const Model refreshed =
      DownloadModel(device(), model.header, parameters.layout, parameters.weights.data());

  const plain::Tensors before = plain::TensorsOf(model);
  plain::Tensors means;
  games::SampleBatch batch;
  for (int number = 0; number < 2; ++number) {
    data.Draw(number, 3, batch);
    const plain::Pass pass = plain::Run(kNet, before, batch, plain::Statistics::kOfBatch);
    for (const auto& [name, values] : pass.statistics) {
      means[name].resize(values.size());
      for (size_t i = 0; i < values.size(); ++i) means[name][i] += values[i] / 2;
    }
  }
  EXPECT_EQ(means.size(), 16U);
  for (const auto& [name, values] : before) {
    const bool measured = means.contains(name);
    EXPECT_LE(testing::RelativeError(refreshed[name], measured ? means[name] : values),
              measured ? (mixed() ? 2e-2 : 1e-4) : 0)
        << name;
  }
}

TEST_P(PolicyRunnerTest, AddsTheL2TermOncePerPosition) {
  const Parameters parameters = UploadModel(device(), RandomModel(kNet, 2), kNet.layout());
  Runner runner(device(), kNet, parameters, {{}, "", 0.5}, 4);
  runner.Score(RandomBatch(4, 1));
  runner.Score(RandomBatch(1, 2));
  const Evaluation scores = runner.TakeScores();
  EXPECT_EQ(scores.examples, 5);

  const Buffer<double> metrics(device(), scores.metrics.size());
  runner.Send(RandomBatch(3, 3), 1);
  runner.Step(metrics.data());
  const std::vector<double> sums = metrics.Download();
  EXPECT_NEAR(sums.back() / 3 / scores.metrics.back(), 1, 1e-5);
  const double terms = sums[Metric::kValue] + 0.15 * sums[Metric::kSearchValue] +
                       sums[Metric::kPolicy] + sums.back();
  EXPECT_NEAR(sums[Metric::kTotal] / terms, 1, 1e-5);
}

ON_EVERY_DEVICE(PolicyRunnerTest);

TEST(PositionLineTest, TakesEverySpelling) {
  const std::string start(chess::kStartFen);
  const games::Planes expected = ParsePositionLine("e2e4 e7e5 g1f3").planes();
  for (const std::string& line : std::vector<std::string>{
           "e4 e5 Nf3", " 1.e4 1...e5\t2. Nf3! 1-0\r", "startpos moves e2e4 e5 g1f3",
           "position startpos moves e2e4 e7e5 g1f3", start + " moves e4 e5 Nf3",
           "position fen " + start + " moves e4 e5 Nf3", start + " 1. e4 e5 2. Nf3",
           start.substr(0, start.size() - 4) + " e4 e5 Nf3"}) {
    EXPECT_TRUE(std::ranges::equal(ParsePositionLine(line).planes().words, expected.words)) << line;
  }
  EXPECT_EQ(ParsePositionLine(start + " bm e4; id \"x\";").position(), chess::Position::Start());
}

TEST(PositionLineTest, SaysWhatIsWrong) {
  const std::string start(chess::kStartFen);
  EXPECT_FAILS(ParsePositionLine("e4 e4"), "expected a legal move");
  EXPECT_FAILS(ParsePositionLine("e4 --"), "expected a legal move");
  EXPECT_FAILS(ParsePositionLine("f3 e5 g4 Qh4# a3"), "expected a legal move");
  EXPECT_FAILS(ParsePositionLine(start + " " + start), "expected a legal move");
  EXPECT_FAILS(ParsePositionLine("Nf3 a6 d4 a5 Nd2"), "unambiguous");
  EXPECT_FAILS(ParsePositionLine("8/8/8 w - -"), "8/8/8");
  EXPECT_FAILS(ParsePositionLine("e4\re5"), "not CR");
}

}  // namespace
}  // namespace hone::policy
