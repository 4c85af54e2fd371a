#include "kaldi/acoustic_model.h"

#include <cmath>
#include <set>

#include "base/error.h"
#include "base/random.h"
#include "kaldi/node_lines.h"
#include "support/kaldi.h"

namespace hone::kaldi {
namespace {

using testing::DataPath;
using testing::KaldiShellOk;
using testing::ReadFile;
using testing::TempDir;
using testing::WriteFile;

AcousticModel Parse(const std::string& bytes) {
  Input input("net", bytes);
  return ReadAcousticModel(input);
}

AcousticModel Load(const std::string& name) {
  Input input(name);
  return ReadAcousticModel(input);
}

std::string Bytes(AcousticModel model, bool binary) {
  model.binary = binary;
  std::string bytes;
  Output output(&bytes);
  WriteAcousticModel(model, output);
  return bytes;
}

std::string Replaced(std::string text, std::string_view from, std::string_view to) {
  const size_t at = text.find(from);
  EXPECT_NE(at, std::string::npos) << from;
  return text.replace(at, from.size(), to);
}

constexpr const char* kSmall = R"(<Nnet3>
input-node name=input dim=2
output-node name=output input=Append(norm, half)
component-node name=tdnn component=tdnn input=Offset(input, -2)
component-node name=relu component=relu input=tdnn
component-node name=norm component=norm input=relu
dim-range-node name=half input-node=input dim-offset=1 dim=1

<NumComponents> 3
<ComponentName> tdnn <TdnnComponent> <MaxChange> 0.75 <LearningRate> 0.001 <TimeOffsets> [ -1 3 ]
<LinearParams> [
  1 2 3 4
  5 6 7 8 ]
<BiasParams> [ 0.5 0.25 ]
<OrthonormalConstraint> 0 <UseNaturalGradient> T <NumSamplesHistory> 2000 <AlphaInOut> 4 3
<RankInOut> 2 1 </TdnnComponent>
<ComponentName> relu <RectifiedLinearComponent> <Dim> 2 <ValueAvg> [ ] <DerivAvg> [ ] <Count> 0
</RectifiedLinearComponent>
<ComponentName> norm <BatchNormComponent> <Dim> 2 <BlockDim> 1 <Epsilon> 0.001 <TargetRms> 1
<TestMode> F <Count> 10 <StatsMean> [ 0.125 ] <StatsVar> [ 2 ] </BatchNormComponent>
</Nnet3>
)";

TEST(AcousticModel, ReadsEveryFieldOfASmallNetwork) {
  const AcousticModel model = Parse(kSmall);
  EXPECT_FALSE(model.binary || model.transitions);
  const Network& network = model.network;
  EXPECT_EQ(network.nodes[1].dim, 3);
  EXPECT_EQ(network.nodes[5].input.dim, 2);
  EXPECT_EQ(network.ContextOf().left, 3);
  EXPECT_EQ(network.ContextOf().right, 1);
  EXPECT_EQ(network.ParameterCount(), 10);
  const Component& tdnn = network.components[0];
  EXPECT_EQ(tdnn.input_dim, 2);
  EXPECT_EQ(tdnn.weights.Row(1)[0], 5);
  EXPECT_EQ(tdnn.training.max_change, 0.75F);
  EXPECT_EQ(
      tdnn.training.natural_gradient,
      (NaturalGradientSettings{.enabled = true, .rank_in = 2, .rank_out = 1, .alpha_out = 3}));
  EXPECT_EQ(network.components[2].mean, std::vector{0.125F});
  for (const bool binary : {false, true}) EXPECT_EQ(Parse(Bytes(model, binary)).network, network);
}

TEST(AcousticModel, OrdersEachNodeAfterThoseThatItUses) {
  const std::vector<int> order = Parse(kSmall).network.Order();
  ASSERT_EQ(std::set(order.begin(), order.end()).size(), 6);
  const auto place = [&](int node) { return std::ranges::find(order, node) - order.begin(); };
  for (const auto& [source, user] : {std::pair{0, 2}, {2, 3}, {3, 4}, {4, 1}, {0, 5}, {5, 1}}) {
    EXPECT_LT(place(source), place(user));
  }
}

TEST(AcousticModel, ReadsTextAsEditorsSaveIt) {
  std::string windows = "\xEF\xBB\xBF";
  for (const char byte : Replaced(kSmall, "dim=2\n", "dim=2  # features\n")) {
    windows += byte == '\n' ? std::string(" \r\n") : std::string(1, byte);
  }
  EXPECT_EQ(Parse(windows + "\r\n").network, Parse(kSmall).network);
}

TEST(AcousticModel, RefusesWhatItCannotRunAndSaysWhy) {
  std::string deep = "input";
  for (int level = 0; level < 300; ++level) deep = fmt::format("IfDefined({})", deep);
  const std::string offset = "Offset(input, -2)";
  const std::vector<std::array<std::string, 3>> cases = {
      {"<RectifiedLinearComponent>", "<LstmNonlinearityComponent>", "<LstmNonlinearityComponent>"},
      {offset, "Sum(input, IfDefined(Offset(norm, -1)))", "LSTM and other recurrent models"},
      {offset, "Offset(input, 0, 1)", "the x index"},
      {offset, "ReplaceIndex(input, x, 0)", "the x index"},
      {offset, "Shift(input, 1)", "\"Shift\" is not supported"},
      {offset, "Offset(inptu, 1)", "\"inptu\""},
      {offset, "Offset(input, 1", "expected ')'"},
      {offset, "Offset(input, 2147483647)", "from -10000 to 10000"},
      {offset, "Offset(Offset(input, 9000), 9000)", "add up to at most 10000"},
      {offset, "Round(input, 0)", "from 1 to"},
      {offset, "Scale(nan, input)", "a finite number"},
      {offset, "Sum(input, half)", "found 2 and 1"},
      {offset, "half", "an input of width 2 for component tdnn, found 1"},
      {offset, deep, "levels deep"},
      {"\n\n", "\noutput-node name=more input=output\n\n", "cannot feed another"},
      {"name=half", "name=relu", "an earlier node has that name"},
      {"name=output", "name=out/put", "letters, digits"},
      {"component=relu", "component=rleu", "a component named \"rleu\""},
      {"dim-offset=1", "dim-offset=2", "a range within the 2 columns"},
      {"dim=2", "dim=2000000000", "a width from 1 to"},
      {"dim=2", "dim=2 size=3", "has no key \"size\""},
      {"[ -1 3 ]", "[ 3 3 ]", "each time offset"},
      {"[ -1 3 ]", "[ ]", "<TimeOffsets>"},
      {"[ -1 3 ]", "[ -1 0 3 ]", "a multiple of the 3 time offsets"},
      {"6 7", "nan 7", "element 5 of the weights"},
      {"[ 0.5 0.25 ]", "[ 0.5 ]", "<BiasParams> to be 2, found 1"},
      {"<RankInOut> 2", "<RankInOut> 0", "the input rank"},
      {"<ValueAvg> [ ]", "<ValueAvg> [ 1 ]", "<ValueAvg> to be 2"},
      {"<BlockDim> 1", "<BlockDim> 3", "a divisor of 2"},
      {"<Count> 10", "<Count> -1", "<Count>"},
      {"<Epsilon> 0.001", "<Epsilon> 0", "<Epsilon>"},
      {"<NumComponents> 3", "<NumComponents> 2000000000", "at most 10000 components"},
      {"</Nnet3>", "</Nnet3> <Nnet3>", "the end of the model"}};
  for (const auto& row : cases) {
    EXPECT_FAILS(Parse(Replaced(kSmall, row[0], row[1])), row[2]) << row[1];
  }
}

TEST(AcousticModel, RefusesToWriteNumbersThatAreNotFinite) {
  AcousticModel model = Parse(kSmall);
  model.network.components[2].variance[0] = INFINITY;
  EXPECT_FAILS(Bytes(model, true), "\"norm\" (BatchNormComponent)");
}

TEST(AcousticModel, EveryTruncationFails) {
  for (const bool binary : {false, true}) {
    const std::string bytes = Bytes(Parse(kSmall), binary);
    for (size_t size = 0; size + 1 < bytes.size(); ++size) {
      EXPECT_FAILS(Parse(bytes.substr(0, size)), "net") << size;
    }
  }
}

TEST(AcousticModel, AChangedByteFailsOrGivesAModelThatCanBeWritten) {
  Random random(1, "mutations");
  int refused = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    static const std::array originals = {Bytes(Parse(kSmall), false), Bytes(Parse(kSmall), true)};
    std::string bytes = originals[trial % 2];
    bytes[random.Below(bytes.size())] = static_cast<char>(random.Next());
    std::optional<AcousticModel> model;
    try {
      model = Parse(bytes);
    } catch (const Error& error) {
      EXPECT_TRUE(std::string_view(error.what()).starts_with("net")) << error.what();
      ++refused;
    }
    if (model) {
      EXPECT_EQ(Parse(Bytes(*model, true)).network, model->network);
    }
  }
  EXPECT_GT(refused, 3000);
  EXPECT_LT(refused, 4000);
}

TEST(AcousticModel, KaldisFilesComeBackByteForByte) {
  SKIP_WITHOUT_DATA();
  for (const char* name : {"models/tdnn.mdl", "models/tdnnf.mdl", "models/tdnnf-sgd.mdl",
                           "models/tiny-frozenbn.mdl", "golden/tdnnf-ng-xent.raw"}) {
    const std::string bytes = ReadFile(DataPath("speech/") + name);
    EXPECT_TRUE(Bytes(Parse(bytes), true) == bytes) << name;
  }
}

TEST(AcousticModel, TextAgreesWithBinary) {
  SKIP_WITHOUT_DATA();
  const std::string stem = DataPath("speech/models/tdnnf.mdl");
  const AcousticModel binary = Load(stem);
  const AcousticModel text = Load("gunzip -c " + stem + ".txt.gz |");
  EXPECT_EQ(text.network.nodes, binary.network.nodes);
  EXPECT_EQ(binary.network.ParameterCount(), 22208);
  EXPECT_TRUE(binary.priors.empty());
  // Seven digits are all that the text has.
  const Network rounded = Parse(Bytes(binary, false)).network;
  for (size_t at = 0; at < rounded.components.size(); ++at) {
    const Component& ours = rounded.components[at];
    const Component& theirs = text.network.components[at];
    EXPECT_TRUE(ours.weights == theirs.weights && ours.training == theirs.training) << ours.name;
  }
}

TEST(AcousticModel, TransitionsAndPriorsMustFitTheOutput) {
  SKIP_WITHOUT_DATA();
  AcousticModel model = Load(DataPath("speech/models/tiny.mdl"));
  model.priors[7] = 0;
  EXPECT_FAILS(CheckAcousticModel(model), "the prior of pdf 7");
  model.priors.pop_back();
  EXPECT_FAILS(CheckAcousticModel(model), "each of the 104 pdfs, found 103");
  model.network = Parse(kSmall).network;
  EXPECT_FAILS(CheckAcousticModel(model), "104 pdfs, found 3");
}

TEST(AcousticModel, APipeThatFailsAfterTheModelFails) {
  const TempDir folder;
  WriteFile(folder / "net.txt", kSmall);
  EXPECT_FAILS(Load("cat " + folder / "net.txt" + "; exit 3 |"), "status 3");
}

// Each is the input of the next.
constexpr std::array kEveryComponent = {
    "AffineComponent input-dim=6 output-dim=6 orthonormal-constraint=1 learning-rate-factor=2",
    "NaturalGradientAffineComponent input-dim=6 output-dim=6 rank-in=3 rank-out=2 alpha=5 "
    "max-change=0.5 l2-regularize=0.25 orthonormal-constraint=-1",
    "FixedAffineComponent input-dim=6 output-dim=6",
    "LinearComponent input-dim=6 output-dim=6 use-natural-gradient=false update-period=3",
    "TdnnComponent input-dim=6 output-dim=6 time-offsets=-2,1 use-bias=false alpha-out=2",
    "RectifiedLinearComponent dim=6 block-dim=3 self-repair-scale=0.125 "
    "self-repair-lower-threshold=0.25 self-repair-upper-threshold=0.75",
    "LogSoftmaxComponent dim=6",
    "SoftmaxComponent dim=6",
    "SigmoidComponent dim=6",
    "TanhComponent dim=6",
    "BatchNormComponent dim=6 block-dim=2 epsilon=0.5 target-rms=2",
    "NormalizeComponent input-dim=6 block-dim=3 add-log-stddev=true",
    "NoOpComponent dim=8 backprop-scale=0.5",
    "GeneralDropoutComponent dim=8 block-dim=4 time-period=2 dropout-proportion=0.25 "
    "continuous=true test-mode=true",
    "DropoutComponent dim=8 dropout-proportion=0.5 dropout-per-frame=true",
    "SpecAugmentTimeMaskComponent dim=8 zeroed-proportion=0.125 time-mask-max-frames=7",
    "FixedScaleComponent dim=8",
    "GeneralDropoutComponent dim=8 specaugment-max-proportion=0.5 specaugment-max-regions=3"};

// What nnet3-init makes of `config`, which we must write back as it is, in either form.
Network MadeByKaldi(const TempDir& folder, const std::string& config) {
  WriteFile(folder / "config", config);
  KaldiShellOk(folder, "nnet3-init config 0.raw && nnet3-copy --binary=false 0.raw 0.txt");
  const AcousticModel model = Load(folder / "0.raw");
  EXPECT_TRUE(Bytes(model, true) == ReadFile(folder / "0.raw"));
  EXPECT_EQ(Bytes(model, false), ReadFile(folder / "0.txt"));
  EXPECT_EQ(Bytes(Load(folder / "0.txt"), false), ReadFile(folder / "0.txt"));
  const testing::Outcome info = KaldiShellOk(folder, "nnet3-info 0.raw");
  EXPECT_EQ(model.network.ContextOf().left, info.Value("left-context:"));
  EXPECT_EQ(model.network.ContextOf().right, info.Value("right-context:"));
  EXPECT_EQ(model.network.ParameterCount(), info.Value("num-parameters:"));
  return model.network;
}

TEST(AcousticModel, AgreesWithKaldiOnEveryComponent) {
  SKIP_WITHOUT_KALDI();
  std::string config = "input-node name=input dim=6\n";
  std::string last = "input";
  for (size_t at = 0; at < kEveryComponent.size(); ++at) {
    config += fmt::format(
        "component name=c{0} type={1}\ncomponent-node name=c{0} component=c{0} input={2}\n", at,
        kEveryComponent[at], last);
    last = fmt::format("c{}", at);
  }
  const std::vector<Component> made =
      MadeByKaldi(TempDir(),
                  config + "output-node name=output objective=quadratic input=" + last + "\n")
          .components;
  for (int type = 0; type <= static_cast<int>(ComponentType::kFixedScale); ++type) {
    EXPECT_EQ(made[type].type, static_cast<ComponentType>(type));
  }
  EXPECT_FALSE(made[0].training.natural_gradient.enabled);
  EXPECT_EQ(made[1].training.natural_gradient,
            (NaturalGradientSettings{true, 3, 2, 4, 2000, 5, 5}));
  EXPECT_FALSE(made[3].training.natural_gradient.enabled);
  EXPECT_EQ(made[5].self_repair, (SelfRepair{0.25, 0.75, 0.125}));
  EXPECT_EQ(made[11].output_dim, 8);
  EXPECT_EQ(made[13].dropout,
            (DropoutSettings{.proportion = 0.25, .time_period = 2, .continuous = true}));
  EXPECT_EQ(made[15].dropout.time_mask_max_frames, 7);
  EXPECT_EQ(made[17].dropout.specaugment_max_regions, 3);
}

TEST(AcousticModel, AgreesWithKaldiOnEveryDescriptor) {
  SKIP_WITHOUT_KALDI();
  const TempDir folder;
  for (const char* descriptor :
       {"Append(Offset(input, -3), Offset(Scale(0.4, part), 2), ReplaceIndex(ivector, t, 0))",
        "Sum(input, Sum(Const(1e-05, 4), IfDefined(Offset(input, -7))))",
        "Round(Offset(input, 1), 3)", "Append(input, Switch(input, Scale(-2, input), input))",
        "Failover(Offset(input, -4), Offset(input, -1))", "Offset(input, 5)"}) {
    SCOPED_TRACE(descriptor);
    const Network network = MadeByKaldi(
        folder, fmt::format("input-node name=input dim=4\ninput-node name=ivector dim=3\n"
                            "dim-range-node name=part input-node=input dim-offset=1 dim=2\n"
                            "output-node name=output input={}\n",
                            descriptor));
    EXPECT_EQ(FormatNodes(network).back(),
              fmt::format("output-node name=output input={} objective=linear", descriptor));
  }
}

TEST(Descriptor, ASumOfManyPartsIsNested) {
  const std::vector<std::string> names = {"a", "b"};
  const Descriptor sum = ParseDescriptor("Sum(a,Sum( b ),Offset(a,1,0))", {{"a", 0}, {"b", 1}});
  EXPECT_EQ(FormatDescriptor(sum, names), "Sum(a, Sum(b, Offset(a, 1)))");
}

}  // namespace
}  // namespace hone::kaldi
