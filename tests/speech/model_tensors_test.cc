#include "speech/model_tensors.h"

#include "support/testing.h"

namespace hone::speech {
namespace {

kaldi::AcousticModel Load(const std::string& name) {
  Input input(testing::DataPath("speech/models/" + name));
  return kaldi::ReadAcousticModel(input);
}

kaldi::Component& Named(kaldi::AcousticModel& model, std::string_view name) {
  return *std::ranges::find(model.network.components, name, &kaldi::Component::name);
}

TEST(ModelTensors, AModelComesBackUnchanged) {
  SKIP_WITHOUT_DATA();
  for (const char* name : {"tdnn.mdl", "tdnnf.mdl", "tiny.mdl.txt"}) {
    const kaldi::AcousticModel model = Load(name);
    const kaldi::AcousticModel back = FromTensors(ToTensors(model));
    EXPECT_TRUE(back.network == model.network) << name;
    EXPECT_EQ(back.priors, model.priors);
    EXPECT_EQ(back.binary, model.binary);
    EXPECT_EQ(back.transitions->pdf_count(), model.transitions->pdf_count());
  }
}

TEST(ModelTensors, TheOutlineDoesNotRepeatTheWeights) {
  SKIP_WITHOUT_DATA();
  const kaldi::AcousticModel model = Load("tdnn.mdl");
  const Model tensors = ToTensors(model);
  ASSERT_EQ(tensors.tensors.back().name, kOutlineName);
  EXPECT_LT(tensors.tensors.back().bytes.size(),
            model.network.ParameterCount() * sizeof(float) / 10);
}

TEST(ModelTensors, RatesAreRelativeToTheBase) {
  SKIP_WITHOUT_DATA();
  kaldi::AcousticModel model = Load("tdnnf.mdl");
  Named(model, "tdnn1.affine").training.learning_rate = 0;
  EXPECT_FLOAT_EQ(BaseLearningRate(model.network), 0.0004);
  const Layout layout = LayoutOf(model.network);
  EXPECT_EQ(layout["tdnn1.affine.weight"].rate, 0);
  EXPECT_EQ(layout["tdnn1.relu.statistics"].rate, 0);
  EXPECT_EQ(layout.Find("tdnnf2.linear.bias"), nullptr);
  const Segment& weights = layout["output-xent.affine.weight"];
  const Segment& bias = layout["output-xent.affine.bias"];
  EXPECT_FLOAT_EQ(weights.rate, 5);
  EXPECT_EQ(weights.max_change, 1.5F);
  EXPECT_TRUE(weights.decay == 1 && bias.decay == 0 && bias.joins_previous);

  for (kaldi::Component& component : model.network.components) component.training.learning_rate = 0;
  EXPECT_EQ(BaseLearningRate(model.network), 0);
  EXPECT_EQ(LayoutOf(model.network)["output-xent.affine.bias"].rate, 5);
}

TEST(ModelTensors, StatisticsAreSums) {
  SKIP_WITHOUT_DATA();
  kaldi::AcousticModel before = Load("tdnnf.mdl");
  Model tensors = ToTensors(before);
  for (float& sum : tensors["tdnn1.relu.statistics"]) sum *= 2;
  for (float& sum : tensors["output-xent.log-softmax.statistics"]) sum = 0;
  const std::span<float> norm = tensors["bn0.statistics"];
  for (int col = 0; col < 13; ++col) {
    norm[BatchNormRows::kCount * 13 + col] = 4;
    norm[BatchNormRows::kSum * 13 + col] = 12;
    norm[BatchNormRows::kSquares * 13 + col] = 44;
  }
  kaldi::AcousticModel after = FromTensors(tensors);

  EXPECT_EQ(Named(after, "bn0").mean, std::vector<float>(13, 3));
  EXPECT_EQ(Named(after, "bn0").variance, std::vector<float>(13, 2));
  const kaldi::ActivationStatistics& once = Named(before, "tdnn1.relu").activation;
  const kaldi::ActivationStatistics& twice = Named(after, "tdnn1.relu").activation;
  EXPECT_EQ(twice.count, 2 * once.count);
  EXPECT_EQ(twice.dims_repaired, 2 * once.dims_repaired);
  EXPECT_FLOAT_EQ(twice.derivative_mean[5], once.derivative_mean[5]);
  EXPECT_FLOAT_EQ(twice.gradient_rms[5], once.gradient_rms[5]);
  const kaldi::ActivationStatistics& cleared = Named(after, "output-xent.log-softmax").activation;
  EXPECT_TRUE(cleared.value_mean.empty() && cleared.gradient_count == 0);
}

TEST(ModelTensors, TensorsMustFitTheOutline) {
  SKIP_WITHOUT_DATA();
  Model model = ToTensors(Load("tiny.mdl"));
  model.tensors.back() = ToTensors(Load("tdnn.mdl")).tensors.back();
  EXPECT_FAILS(FromTensors(model), "tdnn1.affine.weight to be 128x65");
  model.tensors.pop_back();
  EXPECT_FAILS(FromTensors(model), "a tensor named outline");
}

}  // namespace
}  // namespace hone::speech
