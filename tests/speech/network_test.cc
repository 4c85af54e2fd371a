#include "speech/network.h"

#include <array>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "io/table_reader.h"
#include "kaldi/node_lines.h"
#include "nnet/transfer.h"
#include "optim/update_outcome.h"
#include "speech/compute_outputs.h"
#include "speech/frozen_network.h"
#include "speech/grid.h"
#include "speech/model_tensors.h"
#include "support/devices.h"
#include "support/testing.h"

namespace hone::speech {
namespace {

using kaldi::Component;
using kaldi::ComponentType;
using testing::DataPath;
using testing::RandomFloats;

Component Affine(const std::string& name, int inputs, int outputs) {
  Component affine;
  affine.name = name;
  affine.type = ComponentType::kAffine;
  affine.weights = {outputs, inputs,
                    RandomFloats(size_t(inputs) * outputs, inputs, 2 / std::sqrt(inputs))};
  affine.bias = RandomFloats(outputs, outputs);
  return affine;
}

Component Plain(const std::string& name, ComponentType type, int dim, int block_dim = 0) {
  Component plain;
  plain.name = name;
  plain.type = type;
  plain.input_dim = dim;
  plain.block_dim = block_dim > 0 ? block_dim : dim;
  if (type == ComponentType::kBatchNorm) {
    plain.mean.assign(plain.block_dim, 0);
    plain.variance.assign(plain.block_dim, 0);
  }
  return plain;
}

std::vector<int32_t> Times(int first, int count, int step = 1) {
  std::vector<int32_t> times(count);
  for (int frame = 0; frame < count; ++frame) times[frame] = first + frame * step;
  return times;
}

kaldi::NodeValues RandomInput(const std::string& name, int sequences, int first, int frames,
                              int dim) {
  kaldi::NodeValues input = {name, {}, {}};
  for (int row = 0; row < sequences * frames; ++row) {
    input.indexes.push_back({row / frames, first + row % frames});
  }
  input.matrix = DenseMatrix{sequences * frames, dim, RandomFloats(input.indexes.size() * dim, 7)};
  return input;
}

// A network on a device, with one output.
class Rig {
 public:
  Rig(Device& device, const kaldi::AcousticModel& model, const NetworkOptions& options = {})
      : device_(device),
        model_(model),
        parameters(UploadModel(device, ToTensors(model), LayoutOf(model.network))),
        network(device, model_.network, parameters, options) {}
  Rig(Device& device, const std::vector<std::string>& lines, std::vector<Component> components,
      const NetworkOptions& options = {})
      : Rig(device, {kaldi::NodeLines(lines).Connect(std::move(components)), {}, {}}, options) {}

  uint64_t Load(std::vector<kaldi::NodeValues> inputs, const std::vector<int32_t>& times,
                Pass pass = Pass::kTraining) {
    return network.Load({{"toy", std::move(inputs), {}}}, {{"output", times}}, pass);
  }
  std::vector<float> Download(const Matrix& matrix) const {
    std::vector<float> values(matrix.rows * matrix.cols);
    device_.Download(values.data(), matrix.data, values.size() * sizeof(float));
    return values;
  }
  std::vector<float> Forward() {
    network.Forward();
    return Download(network.Output(0));
  }
  std::vector<float> Backward(const std::vector<float>& gradient) {
    parameters.gradients.Zero();
    device_.Upload(network.OutputGradient(0).data, gradient.data(),
                   gradient.size() * sizeof(float));
    network.Backward();
    return parameters.gradients.Download();
  }
  void Commit(const UpdateOutcome& outcome = {}) {
    const Buffer<UpdateOutcome> on_device(device_, std::vector{outcome});
    network.Commit(on_device.data());
    device_.Synchronize();
  }

 private:
  Device& device_;
  kaldi::AcousticModel model_;

 public:
  Parameters parameters;
  Network network;
};

kaldi::AcousticModel Fixture(const std::string& name) {
  Input input(DataPath("speech/models/" + name));
  return kaldi::ReadAcousticModel(input);
}

double ErrorOf(const std::vector<float>& found, const std::vector<float>& expected) {
  return testing::RelativeError(found, std::vector<double>(expected.begin(), expected.end()));
}

class NetworkTest : public testing::DeviceTest {
 protected:
  // These tests are about the plan and the layers, which precision does not change.
  void SetUp() override {
    DeviceTest::SetUp();
    if (!IsSkipped() && !HasFatalFailure()) device().SetExactProducts(true);
  }
};

// Smooth layers only, through which differences are exact enough; all ways of feeding a layer.
constexpr std::string_view kZooNodes = R"(input-node name=input dim=5
input-node name=ivector dim=3
component-node name=speaker component=speaker input=ivector
component-node name=first component=first input=Append(Offset(input, -1), input, Scale(0.5, ReplaceIndex(speaker, t, 0)), Const(0.3, 2))
component-node name=tanh component=tanh input=first
component-node name=norm component=norm input=tanh
component-node name=dropout component=dropout input=norm
component-node name=tdnn component=tdnn input=dropout
component-node name=splice component=splice input=Append(tdnn, Offset(tdnn, 1))
component-node name=sigmoid component=sigmoid input=splice
component-node name=blocks component=blocks input=sigmoid
component-node name=again component=splice input=Append(blocks, Offset(blocks, 3))
component-node name=scale component=scale input=Sum(again, Scale(0.66, Round(norm, 2)))
component-node name=normalize component=normalize input=scale
dim-range-node name=part input-node=tanh dim-offset=1 dim=5
component-node name=softmax component=softmax input=Switch(part, Failover(Offset(part, 9), IfDefined(Offset(part, -4))))
component-node name=last component=last input=Append(normalize, softmax)
component-node name=log component=log input=last
output-node name=output input=log)";

Rig Zoo(Device& device, int width) {
  Component tdnn = Affine("tdnn", 2 * width, width);
  tdnn.type = ComponentType::kTdnn;
  tdnn.time_offsets = {0, 1};
  tdnn.bias.clear();
  Component normalize = Plain("normalize", ComponentType::kNormalize, width, width / 2);
  normalize.add_log_stddev = true;
  normalize.target_rms = 0.7F;
  Component scale = Plain("scale", ComponentType::kFixedScale, width);
  scale.scales = RandomFloats(width, 3);
  Component dropout = Plain("dropout", ComponentType::kGeneralDropout, width, width / 2);
  dropout.dropout = {.proportion = 0.2F, .time_period = 2};
  Component norm = Plain("norm", ComponentType::kBatchNorm, width);
  norm.target_rms = 0.5F;
  const std::vector<std::string_view> lines = Split(kZooNodes, "\n");
  return {device,
          {lines.begin(), lines.end()},
          {Affine("speaker", 3, 4), Affine("first", 16, width),
           Plain("tanh", ComponentType::kTanh, width), norm, dropout, tdnn,
           Affine("splice", 2 * width, width), Plain("sigmoid", ComponentType::kSigmoid, width),
           Plain("blocks", ComponentType::kBatchNorm, width, width / 2), scale, normalize,
           Plain("softmax", ComponentType::kSoftmax, 5), Affine("last", width + 7, 19),
           Plain("log", ComponentType::kLogSoftmax, 19)}};
}

TEST_P(NetworkTest, GradientsMatchFiniteDifferences) {
  for (const auto& [width, step] : {std::pair{48, 1}, {10, 3}}) {
    Rig rig = Zoo(device(), width);
    rig.Load({RandomInput("input", 2, -2, 17, 5), RandomInput("ivector", 2, 0, 1, 3)},
             Times(0, 4, step));
    const std::vector<float> of_output = RandomFloats(rig.Forward().size(), 1);
    const std::vector<float> gradients = rig.Backward(of_output);
    const std::vector<float> weights = rig.parameters.weights.Download();
    for (const Segment& segment : rig.parameters.layout.segments()) {
      if (segment.rate == 0) continue;
      const std::span own(&gradients[segment.offset], segment.size);
      const double norm = std::sqrt(std::inner_product(own.begin(), own.end(), own.begin(), 0.0));
      // Partly along the gradient, so that the slope is large, and partly at random.
      std::vector<float> way = RandomFloats(segment.size, 2, 1 / std::sqrt(segment.size));
      for (int64_t i = 0; i < segment.size; ++i) way[i] += own[i] / norm;
      const auto loss = [&](double distance) {
        std::vector<float> moved = weights;
        for (int64_t i = 0; i < segment.size; ++i) moved[segment.offset + i] += distance * way[i];
        rig.parameters.weights.Upload(moved);
        const std::vector<float> output = rig.Forward();
        return std::inner_product(output.begin(), output.end(), of_output.begin(), 0.0);
      };
      const double expected = std::inner_product(own.begin(), own.end(), way.begin(), 0.0);
      // Five points allow steps so long that the outputs' rounding stays far below the tolerance.
      const auto slope = [&](double reach) { return (loss(reach) - loss(-reach)) / (2 * reach); };
      EXPECT_NEAR((4 * slope(0.02) - slope(0.04)) / 3, expected, 0.003 * norm)
          << segment.name << " at width " << width;
    }
  }
}

TEST_P(NetworkTest, GradientsAreFinalOnceTheyAreCalledFinished) {
  Rig rig = Zoo(device(), 10);
  rig.Load({RandomInput("input", 2, -2, 17, 5), RandomInput("ivector", 2, 0, 1, 3)}, Times(0, 4));
  std::vector<std::pair<int64_t, std::vector<float>>> seen;
  rig.parameters.on_finished = [&](int64_t offset) {
    seen.emplace_back(offset, rig.parameters.gradients.Download());
  };
  const std::vector<float> last = rig.Backward(RandomFloats(rig.Forward().size(), 1));
  ASSERT_EQ(seen.size(), 5u);
  EXPECT_NE(seen[3].second, last);
  for (const auto& [offset, early] : seen) {
    EXPECT_TRUE(std::equal(early.begin() + offset, early.end(), last.begin() + offset)) << offset;
  }
}

TEST_P(NetworkTest, EvenTapsGiveWhatSeparateProductsDo) {
  for (const auto& [taps, width, shift, frames] : {std::array{3, 69, 1, 30},
                                                   {3, 69, 1, 29},
                                                   {3, 69, 3, 36},
                                                   {3, 69, 3, 38},
                                                   {3, 69, 7, 28},
                                                   {3, 171, 1, 27},
                                                   {3, 171, 3, 34},
                                                   {2, 99, 1, 29},
                                                   {2, 99, 3, 35},
                                                   {2, 171, 2, 31}}) {
    // A sum keeps the inputs from being read in place, and so from being seen as taps.
    const auto run = [&](const std::string& first) {
      const std::string third = taps == 3 ? fmt::format(", Offset(wide, {})", 2 * shift) : "";
      Rig rig(device(),
              {"input-node name=input dim=3", "component-node name=wide component=wide input=input",
               fmt::format("component-node name=taps component=taps input=Append({}, "
                           "Offset(wide, {}){})",
                           first, shift, third),
               "output-node name=output input=taps"},
              {Affine("wide", 3, width), Affine("taps", taps * width, width - 4)});
      rig.Load({RandomInput("input", 15, 0, frames + 2 * shift, 3)}, Times(0, frames));
      const std::vector<float> output = rig.Forward();
      return std::pair(output, rig.Backward(RandomFloats(output.size(), 1)));
    };
    const auto [output, gradients] = run("wide");
    const auto [plain_output, plain_gradients] = run(fmt::format("Sum(wide, Const(0, {}))", width));
    EXPECT_LT(ErrorOf(output, plain_output), 5e-6);
    EXPECT_LT(ErrorOf(gradients, plain_gradients), 5e-6);
  }
}

// Batch norms and affine maps that can be absorbed, in chains too, and some that cannot.
constexpr std::string_view kFoldingNodes = R"(input-node name=input dim=3
component-node name=lda component=lda input=Append(Offset(input, -1), input)
component-node name=first component=first input=lda
component-node name=relu component=relu input=first
component-node name=norm component=norm input=relu
component-node name=dropout component=dropout input=norm
component-node name=tdnn component=tdnn input=dropout
component-node name=read-twice component=norm input=tdnn
component-node name=beside component=beside input=read-twice
component-node name=of-sum component=norm input=Sum(beside, read-twice)
component-node name=spliced component=spliced input=Append(of-sum, Offset(of-sum, 2))
component-node name=before-shared component=norm input=spliced
component-node name=shared component=shared input=before-shared
component-node name=again component=shared input=shared
component-node name=fresh component=fresh input=again
component-node name=last component=last input=fresh
output-node name=output input=last)";

TEST_P(NetworkTest, AFrozenNetworkGivesTheSameOutputs) {
  constexpr int kWidth = 100;
  Component norm = Plain("norm", ComponentType::kBatchNorm, kWidth, kWidth / 2);
  norm.count = 10;
  norm.target_rms = 0.5;
  norm.mean = RandomFloats(norm.block_dim, 1);
  std::iota(norm.variance.begin(), norm.variance.end(), 0.1F);
  Component tdnn = Affine("tdnn", 3 * kWidth, kWidth);
  tdnn.type = ComponentType::kTdnn;
  tdnn.time_offsets = {-1, 0, 1};
  tdnn.bias.clear();
  Component dropout = Plain("dropout", ComponentType::kGeneralDropout, kWidth);
  dropout.dropout.proportion = 0.3;
  const std::vector<std::string_view> lines = Split(kFoldingNodes, "\n");
  const kaldi::Network original =
      kaldi::NodeLines({lines.begin(), lines.end()})
          .Connect({Affine("lda", 6, 7), Affine("first", 7, kWidth),
                    Plain("relu", ComponentType::kRectifiedLinear, kWidth), norm, dropout, tdnn,
                    Affine("beside", kWidth, kWidth), Affine("spliced", 2 * kWidth, kWidth),
                    Affine("shared", kWidth, kWidth),
                    Plain("fresh", ComponentType::kBatchNorm, kWidth), Affine("last", kWidth, 5)});
  FrozenNetwork frozen(device(), original);
  const auto input_of = [&](const std::string& name) {
    return frozen.description.nodes[original.FindNode(name)].input;
  };
  EXPECT_EQ(input_of("first"), original.nodes[original.FindNode("lda")].input);
  EXPECT_EQ(input_of("tdnn").parts.at(2).parts.at(0).node, original.FindNode("relu"));

  Rig rig(device(), {original, {}, {}});
  Network network(device(), frozen.description, frozen.parameters);
  // The second run finds the transformed weights of the first.
  for (const int sequences : {15, 17}) {
    const kaldi::NodeValues input = RandomInput("input", sequences, -2, 35, 3);
    rig.Load({input}, Times(0, 30), Pass::kInference);
    network.Load({{"toy", {input}, {}}}, {{"output", Times(0, 30)}}, Pass::kInference);
    network.Forward();
    EXPECT_LT(ErrorOf(rig.Download(network.Output(0)), rig.Forward()), 5e-6);
  }
}

TEST_P(NetworkTest, ReusesPlansAndTellsShapesApart) {
  Rig rig(device(),
          {"input-node name=input dim=2", "output-node name=output input=Offset(input, 1)"}, {});
  const auto load = [&](int sequences, int frames) {
    return rig.Load({RandomInput("input", sequences, 0, 9, 2)}, Times(0, frames), Pass::kInference);
  };
  const uint64_t first = load(3, 8);
  EXPECT_NE(load(2, 8), first);
  EXPECT_NE(load(3, 7), first);
  EXPECT_EQ(load(3, 8), first);
  load(50, 8);
  EXPECT_NE(load(3, 8), first) << "the buffers have moved";

  EXPECT_FAILS(load(3, 9), "example toy: the model needs 'input' from t=1 to t=9");
  EXPECT_FAILS(rig.Load({RandomInput("input", 1, 0, 9, 3)}, {0}), "has dimension 2, but");
  EXPECT_FAILS(rig.Load({RandomInput("other", 1, 0, 9, 2)}, {0}), "none of the model's inputs");
  kaldi::NodeValues ragged = RandomInput("input", 2, 0, 9, 2);
  ragged.indexes.back().t = 20;
  EXPECT_FAILS(rig.Load({ragged}, {0}), "every sequence to have the same frames");
}

TEST_P(NetworkTest, SelfRepairPushesDeadAndSaturatedUnits) {
  Component affine = Affine("affine", 1, 3);
  affine.weights.values = {1, 1, 1};
  affine.bias = {-5, 0, 5};
  Component relu = Plain("relu", ComponentType::kRectifiedLinear, 3);
  relu.self_repair.scale = 0.01F;
  Rig rig(device(),
          {"input-node name=input dim=1", "component-node name=affine component=affine input=input",
           "component-node name=relu component=relu input=affine",
           "output-node name=output input=relu"},
          {affine, relu});
  const int64_t bias = rig.parameters.layout["affine.bias"].offset;
  int repairs = 0;
  for (int step = 0; step < 60; ++step) {
    rig.Load({RandomInput("input", 2, 0, 25, 1)}, Times(0, 25));
    const std::vector<float> gradients = rig.Backward(std::vector<float>(rig.Forward().size()));
    rig.Commit();
    if (gradients[bias] == 0) continue;
    ++repairs;
    EXPECT_GT(step, 0) << "there were no statistics yet";
    EXPECT_NEAR(gradients[bias], -50 * 0.02, 1e-5);
    EXPECT_EQ(gradients[bias + 1], 0);
    EXPECT_NEAR(gradients[bias + 2], 50 * 0.02, 1e-5);
  }
  EXPECT_NEAR(repairs, 30, 12);
  const Matrix statistics = rig.parameters.Weights("relu.statistics");
  EXPECT_EQ(rig.Download(statistics.Rows(ActivationRows::kRepaired, 1)),
            (std::vector<float>{float(repairs), 0, float(repairs)}));

  const std::vector<float> before = rig.Download(statistics);
  rig.Forward();
  rig.Commit({.skip = true});
  rig.Commit();
  EXPECT_EQ(rig.Download(statistics), before);
}

Rig BatchNormAlone(Device& device, std::optional<float> decay) {
  NetworkOptions options;
  options.batch_norm_decay = decay;
  return {device,
          {"input-node name=input dim=1", "component-node name=norm component=norm input=input",
           "output-node name=output input=norm"},
          {Plain("norm", ComponentType::kBatchNorm, 1)},
          options};
}

TEST_P(NetworkTest, BatchNormThatIsNoLongerReachedKeepsItsMeanAndVariance) {
  Rig rig = BatchNormAlone(device(), 0.8F);
  const std::vector input = {RandomInput("input", 2, 0, 5, 1)};
  rig.Load(input, Times(0, 5));
  const std::vector<float> normalised = rig.Forward();
  for (int step = 0; step < 600; ++step) rig.Commit();
  rig.Load(input, Times(0, 5), Pass::kInference);
  EXPECT_LT(ErrorOf(rig.Forward(), normalised), 1e-5);
}

TEST_P(NetworkTest, StatisticsAreHalvedBeforeTheyOutgrowAStep) {
  constexpr int kPeriod = 4096;
  Rig rig = BatchNormAlone(device(), std::nullopt);
  const std::vector input = {RandomInput("input", 1, 0, 3, 1)};
  const Matrix statistics = rig.parameters.Weights("norm.statistics");
  const Buffer<UpdateOutcome> outcome(device(), std::vector<UpdateOutcome>(1));
  const std::unique_ptr<Replayer> replayer = device().NewReplayer();
  const auto count_after = [&](int steps) {
    while (rig.network.steps() < steps) {
      replayer->Run(rig.Load(input, Times(0, 3)), [&] {
        rig.network.Forward();
        rig.network.Commit(outcome.data());
      });
    }
    return rig.Download(statistics)[BatchNormRows::kCount];
  };
  EXPECT_EQ(count_after(kPeriod), 3 * kPeriod);
  EXPECT_EQ(count_after(kPeriod + 2), 3 * (kPeriod + 1) / 2.0 + 3);
  const std::vector<float> normalised = rig.Download(rig.network.Output(0));
  rig.Load(input, Times(0, 3), Pass::kInference);
  EXPECT_LT(ErrorOf(rig.Forward(), normalised), 1e-3);
}

TEST_P(NetworkTest, NoGradientFlowsOutsideTheGivenTimes) {
  Rig rig(device(),
          {"input-node name=input dim=1", "component-node name=affine component=affine input=input",
           "output-node name=output input=Sum(Offset(affine, -2), Offset(affine, 2))"},
          {Affine("affine", 1, 1)},
          {.batch_norm_decay = {}, .min_gradient_time = -1, .max_gradient_time_relative = 0});
  rig.Load({RandomInput("input", 2, -2, 14, 1)}, Times(0, 10));
  const std::vector<float> gradients = rig.Backward(std::vector<float>(rig.Forward().size(), 1));
  // Of the times -2 to 7 and 2 to 11, those from -1 to 9 count.
  EXPECT_EQ(gradients[rig.parameters.layout["affine.bias"].offset], 2 * (9 + 8));
}

// The mask of a component, as [frame][sequence][column].
std::vector<float> MaskOf(Device& device, const Component& component, Pass pass = Pass::kTraining) {
  Rig rig(device,
          {"input-node name=input dim=24", "component-node name=drop component=drop input=input",
           "output-node name=output input=drop"},
          {component});
  kaldi::NodeValues ones = RandomInput("input", 100, 0, 40, 24);
  std::ranges::fill(std::get<DenseMatrix>(ones.matrix).values, 1);
  rig.Load({ones}, Times(0, 40), pass);
  return rig.Forward();
}

TEST_P(NetworkTest, DropoutMasksHaveTheirMeansAndShapes) {
  constexpr int kNextFrame = 100 * 24;
  struct Case {
    ComponentType type;
    kaldi::DropoutSettings settings;
    double mean;
    bool varies_in_time;
    bool varies_in_columns;
  };
  using enum ComponentType;
  for (const Case& one : std::vector<Case>{
           {kDropout, {.proportion = 0.3F}, 0.7, true, true},
           {kDropout, {.proportion = 0.3F, .per_frame = true}, 0.7, true, false},
           {kGeneralDropout, {.proportion = 0.3F}, 1, false, true},
           {kGeneralDropout, {.proportion = 0.3F, .time_period = 5}, 1, true, true},
           {kGeneralDropout, {.proportion = 0.3F, .continuous = true}, 1, false, true},
           {kGeneralDropout,
            {.specaugment_max_proportion = 0.5F, .specaugment_max_regions = 3},
            0.75,
            false,
            true},
           {kSpecAugmentTimeMask,
            {.proportion = 0.25F, .time_mask_max_frames = 6},
            0.75,
            true,
            false}}) {
    Component component = Plain("drop", one.type, 24);
    component.dropout = one.settings;
    const std::vector<float> mask = MaskOf(device(), component);
    EXPECT_NEAR(std::reduce(mask.begin(), mask.end(), 0.0) / mask.size(), one.mean, 0.04);
    EXPECT_NE(std::equal(mask.begin() + kNextFrame, mask.end(), mask.begin()), one.varies_in_time);
    bool varies = false;
    for (size_t i = 0; i < mask.size(); ++i) varies |= mask[i] != mask[i - i % 24];
    EXPECT_EQ(varies, one.varies_in_columns);
    EXPECT_EQ(MaskOf(device(), component, Pass::kInference),
              std::vector<float>(mask.size(), one.type == kDropout ? 1 - 0.3F : 1));
  }
}

TEST_P(NetworkTest, GivesKaldisOutputsForWholeUtterances) {
  SKIP_WITHOUT_DATA();
  const testing::TempDir folder;
  for (const std::string name : {"tdnn", "tiny"}) {
    TableReader features(DataPath("speech/golden/input.ark"), ReadMatrix);
    ArchiveWriter writer({folder / "out.ark"});
    OutputOptions options;
    options.batch_size = 5;
    ComputeOutputs(device(), ToTensors(Fixture(name + ".mdl")), options, features, writer);
    writer.Commit();
    TableReader ours(folder / "out.ark", ReadMatrix);
    TableReader golden(DataPath("speech/golden/" + name + ".output.ark"), ReadMatrix);
    while (golden.Next()) {
      ASSERT_TRUE(ours.Next());
      EXPECT_EQ(ours.key(), golden.key());
      ASSERT_EQ(ours.value().values.size(), golden.value().values.size());
      for (size_t i = 0; i < golden.value().values.size(); ++i) {
        ASSERT_NEAR(ours.value().values[i], golden.value().values[i], 1e-4) << name << " " << i;
      }
    }
    EXPECT_FALSE(ours.Next());
  }
}

TEST_P(NetworkTest, GivesKaldisOutputWithMinibatchStatistics) {
  SKIP_WITHOUT_DATA();
  TableReader examples(DataPath("speech/degs/tiny-merged.degs"), kaldi::ReadExample);
  TableReader golden(DataPath("speech/golden/tdnnf.batch-stats.output.ark"), ReadMatrix);
  ASSERT_TRUE(examples.Next() && golden.Next());
  Rig rig(device(), Fixture("tdnnf.mdl"));
  rig.Load(examples.value().values, Grid::Of(examples.value().supervision[0].indexes, "").times,
           Pass::kTrial);
  const std::vector<float> output = rig.Forward();
  ASSERT_EQ(output.size(), golden.value().values.size());
  for (size_t i = 0; i < output.size(); ++i) ASSERT_NEAR(output[i], golden.value().values[i], 1e-4);
}

ON_EVERY_DEVICE(NetworkTest);

}  // namespace
}  // namespace hone::speech
