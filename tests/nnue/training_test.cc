// Whole runs of the loop on an NNUE, and what the engine then makes of the net.

#include <cmath>

#include "base/command_line.h"
#include "compute/cpu/cpu_device.h"
#include "nnet/transfer.h"
#include "nnue/engine_eval.h"
#include "nnue/engine_file.h"
#include "nnue/initialize.h"
#include "nnue/kind.h"
#include "nnue/loss_support.h"
#include "nnue/reference_net.h"
#include "support/devices.h"
#include "support/random_games.h"
#include "support/random_nets.h"
#include "support/testing.h"
#include "train/trainer.h"

namespace hone::testing {
namespace {

struct Trained {
  Model model;
  double valid_loss = 0;
};

Trained TrainOn(Device& device, const nnue::Architecture& net, int steps,
                const OptionValues& further = {}) {
  static const TempDir folder;
  if (folder.List().empty()) WriteBinpack(folder / "games.binpack", RandomGames(5000, 1));
  const auto kind = nnue::NewKind(net);
  OptionSet options;
  TrainerOptions trainer;
  trainer.Register(options, kind->TrainerDefaults());
  kind->Register(options, ModelKind::Use::kTraining);
  CommandLine({"--steps=" + std::to_string(steps), "--batch-size=200", "--learning-rate=0.004",
               "--shuffle-size=50000", "--validation-interval=1000", "--start-lambda=0.9"})
      .ApplyTo(options);
  // These few games show most relations only a few times, so at the full rate they learn the noise.
  if (net.relation_count() > 0) options.Set("tensor-rate", "relation*=0.05");
  for (const auto& [name, value] : further) options.Set(name, value);
  trainer.Finish(options);

  Trained trained{nnue::NewModel(net, 1)};
  Parameters parameters = UploadModel(device, trained.model, kind->layout());
  const auto task = kind->NewTask(
      {device, parameters, {folder / "games.binpack"}, trainer.batch_size, 1, &trainer});
  const Output output(folder / "out", IfExists::kFail);
  trained.valid_loss = *Train({device, parameters, *task, net.ToHeader(), 1, output}, trainer, [&] {
                          trained.model = DownloadModel(device, net.ToHeader(), parameters.layout,
                                                        parameters.weights.data());
                        }).valid_loss;
  return trained;
}

constexpr const char* kNets[] = {
    "--width=32",
    "--width=16 --activation=pairwise --hidden=8:8 --output-buckets=2 --factorizer --mirror "
    "--king-buckets=0:0:1:1:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2:2",
    "--style=stockfish --width=8"};
constexpr const char* kMaster = "--style=stockfish-master --width=8";

using NnueTrainingTest = DeviceTest;

TEST_P(NnueTrainingTest, EndsWhereTheCpuDoes) {
  for (const char* options : {kNets[0], kNets[1], kNets[2], kMaster}) {
    const nnue::Architecture net = ParseArchitecture(options);
    const double loss = TrainOn(device(), net, 20).valid_loss;
    const auto cpu = cpu::NewDevice();
    EXPECT_NEAR(loss / TrainOn(*cpu, net, 20).valid_loss, 1, mixed() ? 0.02 : 0.001) << options;
  }
}

TEST_P(NnueTrainingTest, ExactSparseUpdatesGiveTheDenseNetAndLazyOnesKeepUnusedRows) {
  const nnue::Architecture net = ParseArchitecture(kMaster);
  const auto table = [&](const char* sparse) {
    const OptionValues options = {{"optimizer", "momentum"},   {"learning-rate", "1"},
                                  {"weight-decay", "0.001"},   {"tensor-clamp", "*=0"},
                                  {"sparse-updates", sparse},  {"quantisation-aware", "false"},
                                  {"validation-interval", "2"}};
    return TrainOn(device(), net, 4, options).model;
  };
  const Model dense = table("off");
  const Model exact = table("exact");
  for (const Tensor& tensor : dense.tensors) {
    const std::vector<double> expected(tensor.floats().begin(), tensor.floats().end());
    EXPECT_LT(RelativeError(exact[tensor.name], expected), 1e-4) << tensor.name;
  }
  // The first row is that of a pawn on the first rank.
  const float start = nnue::NewModel(net, 1)["features.weight"][0];
  EXPECT_NE(dense["features.weight"][0], start);
  EXPECT_EQ(table("lazy")["features.weight"][0], start);
}

ON_EVERY_DEVICE(NnueTrainingTest);

TEST(NnueExportTest, ANetLearnsAndTheEnginesIntegersFollowIt) {
  for (const char* options : kNets) {
    const nnue::Architecture net = ParseArchitecture(options);
    const auto cpu = cpu::NewDevice();
    const auto [model, loss] = TrainOn(*cpu, net, 1000);
    // The Stockfish style starts out knowing material, so it has the least to gain.
    EXPECT_LT(loss, 0.7 * TrainOn(*cpu, net, 1).valid_loss) << options;
    const ReferenceNet floats(net, model);
    const nnue::EngineEvaluator integers(nnue::ExportNet(model, {}));
    std::vector<float> actual;
    std::vector<double> expected;
    for (const binpack::Entry& entry : RandomGames(20, 2)) {
      actual.push_back(integers.Evaluate(entry.position).score);
      expected.push_back(floats.Score(binpack::ToTrainingPosition(entry)));
    }
    // A weight of about 0.1 is off by up to 1/128 or 1/256 in the file.
    EXPECT_LT(RelativeError(actual, expected), 0.1) << options;
  }
}

TEST(NnueExportTest, MastersNetLearnsTheVeryScoresOfItsEngine) {
  const nnue::Architecture net = ParseArchitecture(kMaster);
  const auto cpu = cpu::NewDevice();
  const auto [model, loss] = TrainOn(*cpu, net, 1000);
  EXPECT_LT(loss, 0.7 * TrainOn(*cpu, net, 1).valid_loss);
  const nnue::EngineEvaluator integers(nnue::ExportNet(model, {}));
  std::vector<binpack::TrainingPosition> positions;
  for (const binpack::Entry& entry : RandomGames(20, 2)) {
    const nnue::EngineScore score = integers.Evaluate(entry.position);
    positions.push_back(
        binpack::MakeTrainingPosition(entry.position, (score.psqt + score.positional) / 16.0F));
  }
  EXPECT_LT(MeanScoreError(*cpu, net, UploadModel(*cpu, model, net.MakeLayout()), positions),
            kHalvedPsqtError);
}

}  // namespace
}  // namespace hone::testing
