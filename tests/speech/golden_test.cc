// Kaldi's own results, as the reference data records them.

#include "compute/cpu/cpu_device.h"
#include "nnet/transfer.h"
#include "speech/discriminative.h"
#include "speech/kind.h"
#include "speech/model_tensors.h"
#include "support/devices.h"
#include "support/parse_options.h"
#include "support/speech_files.h"
#include "support/testing.h"
#include "train/trainer.h"

namespace hone::testing {
namespace {

constexpr double kObjectiveTolerance = 2e-5;
// Of the size of the update.
constexpr double kWeightTolerance = 1e-3;
constexpr double kStatisticsTolerance = 1e-4;

class SpeechGoldenTest : public DeviceTest {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_DATA();
    if (mixed()) GTEST_SKIP() << "the reference values and their tolerances are for fp32";
    DeviceTest::SetUp();
  }

  // The emulator of CUDA is slow, so it gets only the rows with the shortest data.
  std::vector<Row> Rows(const std::string& table, size_t count) {
    std::vector<Row> rows = ReadTable(SpeechPath(table));
    EXPECT_EQ(rows.size(), count);
    if (device().Describe().find("emulator") != std::string::npos) {
      std::erase_if(rows, [](const Row& row) { return std::stoi(row.at("frames")) > 2000; });
    }
    return rows;
  }
};

TEST_P(SpeechGoldenTest, ObjectivesAreKaldis) {
  for (const Row& row : Rows("golden/objf.tsv", 26)) {
    SCOPED_TRACE(row.at("model") + " " + row.at("options"));
    const speech::OutputResult result =
        EvaluateSequences(device(), SpeechPath(row.at("model")), SpeechPath(row.at("degs")),
                          ParseOptions<speech::SequenceEvaluationOptions>(row.at("options")))
            .front();
    EXPECT_NEAR(result.objective, std::stod(row.at("objective")), kObjectiveTolerance);
    EXPECT_NEAR(result.l2_term, std::stod(row.at("l2_term")), kObjectiveTolerance);
    EXPECT_NEAR(result.posterior_mass, std::stod(row.at("posterior_mass")), kObjectiveTolerance);
    EXPECT_EQ(result.frames, std::stod(row.at("frames")));
  }
}

TEST_P(SpeechGoldenTest, TrainedModelsAreKaldis) {
  const TempDir dir;
  for (const Row& row : Rows("golden/train.tsv", 10)) {
    SCOPED_TRACE(row.at("result"));
    Output output(dir / "out.raw", IfExists::kReplace);
    const speech::SequenceTrainingResult result =
        TrainSequences({device(), SpeechPath(row.at("model")), SpeechPath(row.at("degs")), output},
                       ParseOptions<speech::SequenceTrainingOptions>(row.at("options")));
    const speech::OutputResult& totals = result.outputs.at(0);
    EXPECT_NEAR(totals.objective, std::stod(row.at("objective")), kObjectiveTolerance);
    if (row.at("xent_objective") != "-") {
      EXPECT_NEAR(totals.xent_objective.value_or(0), std::stod(row.at("xent_objective")),
                  kObjectiveTolerance);
    }
    EXPECT_EQ(totals.frames, std::stod(row.at("frames")));
    EXPECT_EQ(result.clipped_minibatches, std::stoi(row.at("minibatches_clipped")));

    const kaldi::Network ours = LoadNnet3(dir / "out.raw").network;
    const kaldi::Network golden = LoadNnet3(SpeechPath(row.at("result"))).network;
    EXPECT_LE(Distance(ours, golden) / std::stod(row.at("parameter_change_norm")),
              kWeightTolerance);
    ExpectSameBatchNorm(ours, golden, kStatisticsTolerance);
  }
}

// Returns the loss and the accuracy on the merged examples, after training if `options` are given.
Evaluation ScoreFrames(Device& device, const std::string& name,
                       const std::vector<std::string>& options = {}) {
  const Model model = ReadModel(SpeechPath("models/" + name), speech::ReadNnet3);
  const std::unique_ptr<ModelKind> kind = speech::NewKind(model);
  Parameters parameters = UploadModel(device, model, kind->layout());
  if (!options.empty()) {
    OptionSet parsed;
    TrainerOptions loop;
    loop.checkpoints_beside_output = false;
    loop.Register(parsed, kind->TrainerDefaults());
    kind->Register(parsed, ModelKind::Use::kTraining);
    CommandLine(options).ApplyTo(parsed);
    loop.Finish(parsed);
    const auto task = kind->NewTask(
        {device, parameters, {SpeechPath("egs/train.egs")}, loop.batch_size, 0, &loop});
    const Output unused("/dev/null", IfExists::kReplace);
    Train({device, parameters, *task, model.header, 0, unused}, loop, [] {});
  }
  return kind->Evaluate({device, parameters, {SpeechPath("egs/merged.egs")}, 64, 0});
}

TEST_P(SpeechGoldenTest, CrossEntropyIsKaldis) {
  const std::string golden = ReadFile(SpeechPath("golden/cross-entropy.txt"));
  for (const std::string_view line : Split(golden, "\n")) {
    const std::vector<std::string_view> fields = Split(line, "\t");
    const auto figure = [&](int field) { return std::stod(std::string(Split(fields[field])[5])); };
    const Evaluation result = ScoreFrames(device(), std::string(fields[0]));
    EXPECT_NEAR(-result.metrics[0], figure(1), kObjectiveTolerance);
    EXPECT_NEAR(result.metrics[1], figure(2), 1e-6);
  }
}

// The tools' tests compare the CPU's training with nnet3-train itself.
TEST_P(SpeechGoldenTest, FrameTrainingIsTheCpus) {
  const std::vector<std::string> options = {"--epochs=3", "--batch-size=48",
                                            "--validation-fraction=0.1", "--validation-interval=4"};
  const double loss = ScoreFrames(device(), "tiny-ng.mdl", options).metrics[0];
  EXPECT_LT(loss, ScoreFrames(device(), "tiny-ng.mdl").metrics[0]);
  EXPECT_NEAR(loss, ScoreFrames(*cpu::NewDevice(), "tiny-ng.mdl", options).metrics[0], 1e-4);
}

ON_EVERY_DEVICE(SpeechGoldenTest);

}  // namespace
}  // namespace hone::testing
