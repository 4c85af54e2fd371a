#include "io/table_reader.h"
#include "support/kaldi.h"

namespace hone::testing {
namespace {

void ExpectSameTables(const std::string& ours_name, const std::string& kaldis_name) {
  TableReader ours(ours_name, ReadMatrix);
  TableReader kaldis(kaldis_name, ReadMatrix);
  int count = 0;
  for (; kaldis.Next(); ++count) {
    ASSERT_TRUE(ours.Next());
    ASSERT_EQ(ours.key(), kaldis.key());
    ASSERT_EQ(ours.value().rows, kaldis.value().rows);
    ASSERT_EQ(ours.value().cols, kaldis.value().cols);
    for (size_t i = 0; i < kaldis.value().values.size(); ++i) {
      ASSERT_NEAR(ours.value().values[i], kaldis.value().values[i], 1e-4) << ours.key() << " " << i;
    }
  }
  EXPECT_GT(count, 0);
  EXPECT_FALSE(ours.Next());
}

class NnetComputeTest : public ::testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_DATA();
    SKIP_WITHOUT_KALDI();
    KaldiShellOk(folder_, "ln -s " + DataPath("speech") +
                              "/* . && head -n 6 test/feats.scp | apply-cmvn "
                              "--utt2spk=ark:test/utt2spk ark:test/cmvn.ark scp:- ark:in.ark");
  }

  void ExpectAsKaldi(const std::string& arguments) const {
    SCOPED_TRACE(arguments);
    KaldiShellOk(folder_, "nnet3-compute " + arguments + " ark:in.ark ark:kaldi.ark && " +
                              "nnet-compute " + arguments + " ark:in.ark ark:ours.ark");
    ExpectSameTables(folder_ / "ours.ark", folder_ / "kaldi.ark");
  }

  TempDir folder_;
};

TEST_F(NnetComputeTest, AgreesWithKaldiOnItsOptions) {
  ExpectAsKaldi("--use-priors --acoustic-scale=0.5 models/tiny.mdl");
  ExpectAsKaldi("--apply-exp --frame-subsampling-factor=2 golden/sgd-smbr.raw");
  ExpectAsKaldi(
      "--frame-subsampling-factor=3 --online-ivectors=ark:test/ivectors.ark "
      "--online-ivector-period=10 models/tdnnf.mdl");
  WriteFile(folder_ / "speakers.txt", "lucas [ 1 0 -1 0.5 0 2 ]\n");
  ExpectAsKaldi("--ivectors=ark:speakers.txt --utt2spk=ark:test/utt2spk models/tdnnf.mdl");
}

TEST_F(NnetComputeTest, AgreesWithKaldiOnEveryComponentAndDescriptor) {
  WriteFile(folder_ / "zoo.config", R"(input-node name=input dim=13
component name=scale type=FixedScaleComponent dim=13
component name=mask type=SpecAugmentTimeMaskComponent dim=13
component name=first type=AffineComponent input-dim=28 output-dim=60 param-stddev=0.02
component name=tanh type=TanhComponent dim=60
component name=normalize type=NormalizeComponent input-dim=60 block-dim=20 add-log-stddev=true target-rms=0.5
component name=tdnn type=TdnnComponent input-dim=63 output-dim=16 time-offsets=-2,0,3
component name=sigmoid type=SigmoidComponent dim=16
component name=dropout type=DropoutComponent dim=16 dropout-proportion=0.25
component name=linear type=LinearComponent input-dim=23 output-dim=9
component name=softmax type=SoftmaxComponent dim=9
component-node name=scale component=scale input=input
component-node name=mask component=mask input=scale
component-node name=first component=first input=Append(Round(mask, 3), Switch(mask, Offset(mask, -1)), Const(0.5, 2))
component-node name=tanh component=tanh input=first
component-node name=normalize component=normalize input=tanh
component-node name=tdnn component=tdnn input=normalize
component-node name=sigmoid component=sigmoid input=tdnn
component-node name=dropout component=dropout input=Sum(sigmoid, IfDefined(Offset(Scale(-2, tdnn), 2)))
dim-range-node name=part input-node=tanh dim-offset=5 dim=7
component-node name=linear component=linear input=Append(dropout, Failover(Offset(part, -7), part))
component-node name=softmax component=softmax input=linear
output-node name=output input=Append(softmax, Offset(linear, 1))
)");
  // Whole chunks, since what is defined near the end of a shorter one depends on its padding.
  KaldiShellOk(folder_,
               "nnet3-init zoo.config zoo.raw && head -n 3 test/feats.scp | sed 's/$/[0:89]/' | "
               "copy-feats scp:- ark:in.ark");
  ExpectAsKaldi("--frames-per-chunk=30 zoo.raw");
}

TEST_F(NnetComputeTest, KaldisDecoderFindsItsOwnWords) {
  const Outcome words = KaldiShellOk(
      folder_,
      "set -o pipefail; nnet-compute --use-priors models/tdnn.mdl ark:in.ark ark:- | "
      "latgen-faster-mapped --acoustic-scale=0.1 --beam=15 --lattice-beam=6 models/tdnn.mdl "
      "lang/HCLG.fst ark:- ark:- | lattice-best-path --acoustic-scale=0.05 ark:- ark,t:- | awk "
      "'NR == FNR { word[$2] = $1; next } { for (i = 2; i <= NF; ++i) $i = word[$i] } 1' "
      "lang/words.txt -");
  EXPECT_EQ(words.out, ShellOk(folder_, "head -n 6 golden/tdnn.test.hyp | sed 's/ *$//'").out);
}

TEST_F(NnetComputeTest, BadInputIsNamedAndWritesNothing) {
  const std::string row = " [ 1 2 3 4 5 6 7 8 9 10 11 12 ";
  WriteFile(folder_ / "narrow.txt", "narrow" + row + "]\n");
  WriteFile(folder_ / "nan.txt", "good" + row + "13 ]\nbroken" + row + "nan ]\n");
  for (const auto& [arguments, message] : std::vector<std::pair<std::string, std::string>>{
           {"models/tiny.mdl ark:narrow.txt", "narrow: the model takes features of dimension 13"},
           {"models/tiny.mdl ark:nan.txt", "broken: row 0 of the features holds nan"},
           {"models/tiny.mdl 'ark:head -c 20000 in.ark |'", "lucas-001"},
           {"models/tiny.mdl ark:/dev/null", "holds no utterance"},
           {"models/tdnnf.mdl ark:in.ark", "give --ivectors or --online-ivectors"},
           {"--use-priors golden/sgd-smbr.raw ark:in.ark", "needs a model with 104 priors"},
           {"--online-ivectors=ark:test/ivectors.ark --online-ivector-period=2 models/tdnnf.mdl "
            "ark:in.ark",
            "do not cover"}}) {
    const Outcome outcome = Shell(folder_, "nnet-compute " + arguments + " ark:out.ark");
    EXPECT_NE(outcome.status, 0);
    EXPECT_TRUE(outcome.Logged(message)) << outcome.err;
    EXPECT_NE(Shell(folder_, "test -e out.ark").status, 0);
  }
  EXPECT_NE(Shell(folder_, "nnet-compute models/tiny.mdl ark:in.ark ark:in.ark").status, 0);
}

}  // namespace
}  // namespace hone::testing
