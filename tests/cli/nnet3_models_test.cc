#include <cmath>
#include <filesystem>

#include "base/format.h"
#include "speech/model_tensors.h"
#include "support/commands.h"
#include "support/kaldi.h"

namespace hone::testing {
namespace {

using kaldi::AcousticModel;
using kaldi::Component;

std::string Config(const std::string& name) {
  return "--config=" + std::filesystem::absolute("egs/digits/conf/" + name + ".conf").string();
}

double RootMeanSquare(const std::vector<float>& values) {
  double squares = 0;
  for (const float value : values) squares += value * value;
  return std::sqrt(squares / values.size());
}

void ExpectNear(const std::vector<float>& found, const std::vector<float>& expected) {
  ASSERT_EQ(found.size(), expected.size());
  for (size_t at = 0; at < found.size(); ++at) {
    ASSERT_NEAR(found[at], expected[at], 1e-5 * std::max(1.0F, std::abs(expected[at]))) << at;
  }
}

class Nnet3Models : public ::testing::Test {
 protected:
  void SetUp() override {
    if (HaveData()) std::filesystem::create_symlink(DataPath("speech"), dir_ / "data");
  }

  Outcome Run(const std::string& command) const { return ShellOk(dir_, command); }

  AcousticModel Load(const std::string& name) const {
    Input input(dir_ / name);
    return kaldi::ReadAcousticModel(input);
  }

  void ExpectRefusal(const std::string& command, int status, std::string_view text) const {
    ShellFails(dir_, command, status, text);
    EXPECT_FALSE(std::filesystem::exists(dir_ / "out")) << command;
  }

  void ExpectAlike(const std::string& name, const std::string& golden) const {
    const AcousticModel ours = Load(name);
    const AcousticModel theirs = Load(golden);
    EXPECT_EQ(ours.transitions.has_value(), theirs.transitions.has_value());
    EXPECT_EQ(ours.priors, theirs.priors);
    ASSERT_EQ(ours.network.nodes, theirs.network.nodes);
    for (size_t at = 0; at < ours.network.components.size(); ++at) {
      const Component& found = ours.network.components[at];
      const Component& expected = theirs.network.components[at];
      SCOPED_TRACE(found.name);
      EXPECT_EQ(found.training, expected.training);
      EXPECT_FLOAT_EQ(found.count, expected.count);
      EXPECT_FLOAT_EQ(found.activation.count, expected.activation.count);
      ExpectNear(found.weights.values, expected.weights.values);
      ExpectNear(found.bias, expected.bias);
      ExpectNear(found.mean, expected.mean);
      ExpectNear(found.variance, expected.variance);
      ExpectNear(found.activation.value_mean, expected.activation.value_mean);
      ExpectNear(found.activation.derivative_mean, expected.activation.derivative_mean);
      ExpectNear(found.activation.gradient_rms, expected.activation.gradient_rms);
    }
  }

  // Each of our components has the type, the shape and the settings of its namesake.
  void ExpectLaidOutLike(const std::string& name, const std::string& fixture) const {
    const kaldi::Network ours = Load(name).network;
    const kaldi::Network theirs = Load(fixture).network;
    EXPECT_EQ(ours.ParameterCount(), theirs.ParameterCount());
    EXPECT_EQ(ours.ContextOf().left, theirs.ContextOf().left);
    EXPECT_EQ(ours.ContextOf().right, theirs.ContextOf().right);
    for (const Component& found : ours.components) {
      SCOPED_TRACE(found.name);
      const auto expected = std::ranges::find(theirs.components, found.name, &Component::name);
      ASSERT_NE(expected, theirs.components.end());
      kaldi::TrainingSettings training = found.training;
      training.learning_rate = expected->training.learning_rate;
      EXPECT_EQ(training, expected->training);
      EXPECT_EQ(std::tie(found.type, found.input_dim, found.output_dim, found.time_offsets),
                std::tie(expected->type, expected->input_dim, expected->output_dim,
                         expected->time_offsets));
      EXPECT_EQ(found.self_repair, expected->self_repair);
      EXPECT_EQ(found.dropout, expected->dropout);
    }
  }

  TempDir dir_;
};

TEST_F(Nnet3Models, AveragesAsKaldiDoes) {
  SKIP_WITHOUT_DATA();
  const std::string raws =
      "data/golden/sgd-smbr.raw 'cat data/golden/sgd-smbr-momentum-clip.raw |'";
  Run("model-average --weights=1:3 " + raws + " mean.raw");
  ExpectAlike("mean.raw", "data/golden/average.raw");
  Run("model-average --weights=0:1:3 data/models/tiny-sgd.mdl " + raws + " mean.mdl");
  ExpectAlike("mean.mdl", "data/golden/average.mdl");
}

TEST_F(Nnet3Models, OneModelIsCopiedInItsOwnFormat) {
  SKIP_WITHOUT_DATA();
  Run("model-average - - <data/models/tdnnf.mdl | cmp - data/models/tdnnf.mdl");
  Run("model-average data/models/tiny.mdl.txt - | cmp - data/models/tiny.mdl.txt");
}

TEST_F(Nnet3Models, ACheckpointGivesBackTheWholeModel) {
  SKIP_WITHOUT_DATA();
  Model checkpoint = speech::ToTensors(Load("data/models/tdnnf.mdl"));
  checkpoint.tensors.push_back(Tensor::Zeros(std::string(kTrainingStatePrefix) + "moment", {9}));
  WriteModel(checkpoint, *OpenModelOutput(dir_ / "checkpoint"));
  Run("model-average checkpoint - | cmp - data/models/tdnnf.mdl");
  EXPECT_EQ(Run("model-info checkpoint").Value("parameters"), 22208);
}

TEST_F(Nnet3Models, AveragingRefusesOtherStructuresByName) {
  const std::string init = "nnet-init " + Config("tdnn");
  Run(fmt::format("{0} a && {0} --width=128,128,64,128 b && {0} --input-splice=0,1,2,3,4 c", init));
  ExpectRefusal("model-average a b out", 255, "expected component.tdnn3.affine to be");
  ExpectRefusal("model-average a c out", 255, "expected node.tdnn1.affine to be");
  ExpectRefusal("nnet-init --width=8 nnue && model-average a nnue out", 255, "differs in shape");
}

TEST_F(Nnet3Models, InfoCountsAsKaldiDoes) {
  SKIP_WITHOUT_DATA();
  const Outcome info = Run("model-info data/models/tdnn.mdl");
  EXPECT_TRUE(
      info.out.starts_with("kind nnet3\nformat mdl\nparameters 169704\nleft-context 9\n"
                           "right-context 9\ninput.input 13\noutput.output 104\npdfs 104\n"
                           "transition-ids 1012\n"))
      << info.out;
  const Outcome chain = Run("model-info data/models/tdnnf.mdl.txt.gz");
  EXPECT_EQ(chain.Value("input.ivector"), 6);
  EXPECT_EQ(chain.Value("priors"), 0);
  EXPECT_EQ(chain.Value("components"), 44);
}

TEST_F(Nnet3Models, InitLaysOutAsKaldisRecipesDo) {
  SKIP_WITHOUT_DATA();
  Run("for row in $(seq 65); do seq -s ' ' 66; done | sed '1s/^/[ /; $s/$/ ]/' >lda.mat");
  Run("nnet-init --kind=tdnn --input-dim=13 --width=128 --pdfs=104 --learning-rate=0.002 "
      "--lda-matrix=lda.mat tdnn");
  ExpectLaidOutLike("tdnn", "data/models/tdnn.mdl");
  EXPECT_EQ(Load("tdnn").network.nodes, Load("data/models/tdnn.mdl").network.nodes);
  EXPECT_EQ(Load("tdnn").network.components[0].bias, std::vector<float>(65, 66));
  Run("nnet-init " + Config("tdnnf") +
      " --ivector-dim=6 --ivector-scale=0.4 --log-softmax=false "
      "--xent-regularize=0.1 --transition-model=data/models/tdnnf.mdl tdnnf");
  ExpectLaidOutLike("tdnnf", "data/models/tdnnf.mdl");
  EXPECT_EQ(Load("tdnnf").transitions->transition_ids(), 316);
}

TEST_F(Nnet3Models, InitDrawsWeightsBySeed) {
  const std::string init = "nnet-init " + Config("tdnn");
  Run(fmt::format("{0} a && {0} --seed=1 b && ! cmp a b && {0} b && cmp a b", init));
  for (const Component& component : Load("a").network.components) {
    if (!component.IsTrained()) continue;
    const double expected = component.name == "output.affine" ? 0 : 1;
    const double spread = RootMeanSquare(component.weights.values) * std::sqrt(component.input_dim);
    EXPECT_NEAR(spread, expected, 0.05 * expected) << component.name;
    EXPECT_NEAR(RootMeanSquare(component.bias), expected, 0.3 * expected) << component.name;
  }
}

TEST_F(Nnet3Models, TheLargeModelHasItsSize) {
  const Outcome info = Run("nnet-init " + Config("large") + " - | model-info -");
  EXPECT_EQ(info.Value("parameters"), 15907944);
  EXPECT_EQ(info.Value("left-context"), 9);
}

TEST_F(Nnet3Models, TheKindMayComeLastOrFromAPipe) {
  Run("nnet-init --pdfs=5 --width=7 --kind=tdnn a");
  Run("nnet-init --config=<(echo --kind=tdnn; echo --width=7) --pdfs=5 b && cmp a b");
  EXPECT_TRUE(Run("nnet-init --kind=tdnnf --help").Logged("--time-strides"));
  EXPECT_FALSE(Run("nnet-init --help").Logged("--pdfs"));
}

TEST_F(Nnet3Models, InitRefusesOptionsThatDoNotFit) {
  const std::string tdnn = "nnet-init " + Config("tdnn");
  const std::string tdnnf = "nnet-init " + Config("tdnnf");
  ExpectRefusal("nnet-init --kind=lstm out", 1, "tdnn, tdnnf, found \"lstm\"");
  ExpectRefusal("nnet-init --kind=tdnn out", 1, "--pdfs or --transition-model");
  ExpectRefusal(tdnn + " --bottleneck=8 out", 1, "unknown option");
  ExpectRefusal(tdnn + " --width=8,8 out", 1, "each of the 4 layers");
  ExpectRefusal(tdnn + " --splices=1,1 out", 1, "different offsets");
  ExpectRefusal(tdnn + " --ivector-scale=2 out", 1, "no effect");
  ExpectRefusal(tdnn + " --width=32768 out", 1, "at most 2147483648 parameters");
  ExpectRefusal(tdnnf + " --width=48,48,48,48,64 out", 1, "--bypass-scale=0");
  ExpectRefusal(tdnnf + " --bottleneck=48 out", 1, "less than --width");
  ExpectRefusal(tdnn + " --lda-matrix='echo [ 1 2 ] |' out", 255, "expected 66 columns");
  ExpectRefusal(tdnn + " --transition-model='echo text |' out", 255, "<TransitionModel>");
}

TEST_F(Nnet3Models, OnlyAModelIsReplaced) {
  SKIP_WITHOUT_DATA();
  const std::string init = "nnet-init " + Config("tdnn");
  Run("cat data/models/tiny.mdl >old.mdl && head -c 9000 old.mdl >transitions");
  ExpectRefusal(init + " transitions", 255, "is not a model");
  ExpectRefusal(init + " --transition-model=old.mdl old.mdl", 255, "also an input");
  Run(init + " old.mdl");
}

TEST_F(Nnet3Models, AnLstmIsRefusedInPlainWords) {
  WriteFile(dir_ / "lstm",
            "<Nnet3>\ncomponent-node name=c component=c input=IfDefined(Offset(c, -1))\n\n");
  for (const char* command : {"model-info lstm", "nnet-train lstm egs out"}) {
    ExpectRefusal(command, 255, "LSTM and other recurrent models are not supported");
  }
  ExpectRefusal("nnet-evaluate --option-of-speech=1 lstm egs", 1, "LSTM and other");
}

TEST_F(Nnet3Models, KaldiReadsAndTrainsWhatWeWrite) {
  SKIP_WITHOUT_DATA();
  SKIP_WITHOUT_KALDI();
  for (const char* kind : {"tdnn", "tdnnf"}) {
    Run(
        fmt::format("rm -f mean; nnet-init {0} --transition-model=data/models/tiny.mdl a && "
                    "nnet-init {0} --binary=false --seed=1 b && model-average a b mean",
                    Config(kind)));
    const Outcome ours = Run("model-info mean");
    const Outcome theirs = KaldiShellOk(dir_, "nnet3-am-info mean");
    EXPECT_EQ(theirs.Value("num-parameters:"), ours.Value("parameters"));
    EXPECT_EQ(theirs.Value("right-context:"), ours.Value("right-context"));
    KaldiShellOk(dir_, "nnet3-train --use-gpu=no b ark:data/egs/tiny.egs trained");
    EXPECT_GT(RootMeanSquare(Load("trained").network.components.rbegin()[1].weights.values), 0);
  }
}

}  // namespace
}  // namespace hone::testing
