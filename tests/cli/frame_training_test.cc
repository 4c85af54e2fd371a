#include <cmath>
#include <filesystem>
#include <numeric>

#include "base/format.h"
#include "support/kaldi.h"
#include "support/kill_and_resume.h"
#include "support/speech_files.h"

namespace hone::testing {
namespace {

constexpr const char* kOnePass = "--epochs=1 --schedule=constant ";

// The number that follows the first `text`.
double NumberAfter(const std::string& log, const std::string& text) {
  return std::stod(log.substr(log.find(text)).substr(text.size()));
}

void SetRate(kaldi::Network& network, float rate) {
  for (kaldi::Component& component : network.components) {
    component.training.learning_rate = rate * component.training.learning_rate_factor;
  }
}

class FrameTrainingTest : public ::testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_DATA();
    std::filesystem::create_directory_symlink(SpeechPath(""), dir_ / "data");
    ShellOk(dir_, "cp data/models/tiny-ng.mdl 0.mdl && cp data/egs/merged.egs egs");
  }

  static std::string Command(const std::string& options, const std::string& in = "0.mdl ark:egs",
                             const std::string& out = "out.mdl") {
    return fmt::format("nnet-train --use-gpu=no {} {} {}", options, in, out);
  }
  Outcome Evaluate(const std::string& arguments) {
    return ShellOk(dir_, "nnet-evaluate --use-gpu=no " + arguments);
  }
  kaldi::Network NetworkOf(const std::string& name) { return LoadNnet3(dir_ / name).network; }

  // The TDNN-F, and examples with sparse targets for one of its outputs and dense ones for the
  // other.
  kaldi::AcousticModel MakeTdnnfJob() {
    kaldi::AcousticModel model = LoadNnet3(SpeechPath("models/tdnnf-ng.mdl"));
    model.network.nodes[model.network.FindNode("output")].quadratic = true;
    std::vector<kaldi::Example> examples = LoadExamples(SpeechPath("degs/tdnnf-steps.degs.gz"));
    for (kaldi::Example& example : examples) {
      const kaldi::Supervision lattice = std::exchange(example.supervision, {}).front();
      SparseMatrix targets = {lattice.sequences * lattice.frames, model.transitions->pdf_count()};
      for (int row = 0; row < targets.rows; ++row) {
        const int time = row % lattice.sequences * lattice.frames + row / lattice.sequences;
        const int pdf = model.transitions->PdfOf(lattice.alignment[time]);
        targets.entries.push_back({pdf, row % 2 == 0 ? 0.5F : 1.0F});
        if (row % 3 == 0 && pdf + 1 < targets.cols) targets.entries.push_back({pdf + 1, 0.25F});
        targets.row_begin.push_back(targets.entries.size());
      }
      example.values.push_back({"output-xent", lattice.indexes, targets});
      example.values.push_back({"output", lattice.indexes, ToDense(targets)});
    }
    SaveExamples(examples, dir_ / "egs");
    return model;
  }

  // Returns Kaldi's log.
  Outcome ExpectSameAsKaldi(const kaldi::AcousticModel& model, const std::string& options) {
    SCOPED_TRACE(options);
    SaveNnet3(model, dir_ / "0.mdl");
    ShellOk(dir_, Command(kOnePass + options));
    Outcome kaldi =
        KaldiShellOk(dir_, "nnet3-train --use-gpu=no " + options + " 0.mdl ark:egs kaldi.raw");
    const kaldi::Network ours = NetworkOf("out.mdl");
    const kaldi::Network theirs = NetworkOf("kaldi.raw");
    EXPECT_LT(Distance(ours, theirs), 1e-3 * Distance(theirs, model.network));
    ExpectSameBatchNorm(ours, theirs, 1e-4);
    return kaldi;
  }

  TempDir dir_;
};

TEST_F(FrameTrainingTest, MergedAndUnmergedExamplesScoreAlike) {
  const Outcome merged = Evaluate("0.mdl egs");
  const Outcome unmerged = Evaluate("--batch-size=50 0.mdl data/egs/train.egs");
  EXPECT_EQ(merged.Value("examples"), 256);
  for (const char* key : {"loss", "accuracy", "examples"}) {
    EXPECT_NEAR(unmerged.Value(key), merged.Value(key), 1e-5) << key;
  }
}

TEST_F(FrameTrainingTest, ATdnnTrainsAsInKaldi) {
  SKIP_WITHOUT_KALDI();
  kaldi::AcousticModel model = LoadNnet3(dir_ / "0.mdl");
  ExpectSameAsKaldi(model, "");
  SetRate(model.network, 0.01F);
  const Outcome limited = ExpectSameAsKaldi(model, "--momentum=0.5 --max-param-change=1");
  EXPECT_TRUE(limited.Logged("per-component max-change was enforced"));
  EXPECT_TRUE(limited.Logged("global max-change was enforced"));
  ExpectSameAsKaldi(model, "--zero-component-stats=false --batchnorm-stats-scale=0.95");
}

TEST_F(FrameTrainingTest, ATdnnfWithTwoOutputsTrainsAsInKaldi) {
  SKIP_WITHOUT_KALDI();
  kaldi::AcousticModel model = MakeTdnnfJob();
  for (kaldi::Component& component : model.network.components) {
    component.training.orthonormal_constraint = 0;
  }
  ExpectSameAsKaldi(model, "");
  ExpectSameAsKaldi(model, "--l2-regularize-factor=500 --momentum=0.9");

  const std::string log = KaldiShellOk(dir_, "nnet3-compute-prob 0.mdl ark:egs").err;
  double objective = 0;
  double frames = 0;
  for (const char* start : {"objective for 'output' is", "likelihood for 'output-xent' is"}) {
    const double own_frames = NumberAfter(log.substr(log.find(start)), "over");
    objective += NumberAfter(log, start) * own_frames;
    frames += own_frames;
  }
  EXPECT_NEAR(Evaluate("0.mdl egs").Value("loss") / (-objective / frames), 1, 2e-5);
}

// At rate 0 only the constraint moves weights: here once in four steps, in Kaldi at random.
TEST_F(FrameTrainingTest, TheOrthonormalStepIsKaldis) {
  SKIP_WITHOUT_KALDI();
  kaldi::AcousticModel model = MakeTdnnfJob();
  SetRate(model.network, 0);
  SaveNnet3(model, dir_ / "0.mdl");
  SaveExamples({LoadExamples(dir_ / "egs").front()}, dir_ / "egs");
  ShellOk(dir_, Command("--steps=4"));
  const kaldi::Network ours = NetworkOf("out.mdl");
  int compared = 0;
  for (int seed = 1; seed <= 8; ++seed) {
    KaldiShellOk(dir_, fmt::format("nnet3-train --use-gpu=no --srand={} 0.mdl ark:egs raw", seed));
    const kaldi::Network theirs = NetworkOf("raw");
    for (size_t at = 0; at < ours.components.size(); ++at) {
      const double step = Distance(theirs.components[at], model.network.components[at]);
      if (step == 0) continue;
      EXPECT_LT(Distance(ours.components[at], theirs.components[at]), 1e-3 * step);
      ++compared;
    }
  }
  EXPECT_GE(compared, 4);
}

TEST_F(FrameTrainingTest, KaldiDecodesAModelTrainedFromNothing) {
  SKIP_WITHOUT_KALDI();
  const auto features_of_every = [](int utterances) {
    return fmt::format(
        "'ark:apply-cmvn --utt2spk=ark:train/utt2spk ark:train/cmvn.ark \"scp:awk NR%{}==0 "
        "train/feats.scp |\" ark:- |'",
        utterances);
  };
  KaldiShellOk(dir_,
               "here=$PWD; cd data; nnet3-get-egs --num-pdfs=104 --num-frames=32 --left-context=9 "
               "--right-context=9 " +
                   features_of_every(2) +
                   " 'ark:zcat train/ali.ark.gz | ali-to-pdf models/tdnn.mdl ark:- ark:- | "
                   "ali-to-post ark:- ark:- |' ark:$here/egs");
  ShellOk(dir_,
          "nnet-init --kind=tdnn --input-dim=13 --width=32 --splices=-1,0,1/-3,0,3/-3,0,3 "
          "--input-splice=-2,-1,0,1,2 --transition-model=0.mdl new.mdl");
  ShellOk(dir_, Command("--batch-size=16", "new.mdl egs"));
  ShellOk(dir_,
          "nnet-train-discriminative --use-gpu=no --raw=false --learning-rate=2e-5 "
          "--one-silence-class --silence-phones=$(cat data/lang/silence.csl) out.mdl "
          "data/degs/train.degs.gz smbr.mdl");
  const std::string decode =
      "here=$PWD; cd data; nnet3-latgen-faster --acoustic-scale=0.1 --allow-partial=true "
      "--determinize-lattice=false --lattice-beam=1 $here/$model lang/HCLG.fst " +
      features_of_every(9) +
      " ark:/dev/null ark,t:- | awk 'NR==FNR {word[$2]=$1; next} {for (i=2; i<=NF; ++i) "
      "$i=word[$i]; print}' lang/words.txt - | compute-wer --text --mode=present "
      "ark:train/text ark:-";
  for (const char* model : {"out.mdl", "smbr.mdl"}) {
    const Outcome decoded = KaldiShellOk(dir_, fmt::format("model={}; {}", model, decode));
    EXPECT_FALSE(decoded.Logged("WARNING")) << decoded.err;
    EXPECT_LT(NumberAfter(decoded.out, "%WER"), 10) << model << decoded.out;
  }
}

TEST_F(FrameTrainingTest, PriorsAreTheTargetsFrequencies) {
  std::vector<double> counts(104, 1);
  for (const kaldi::Example& example : LoadExamples(dir_ / "egs")) {
    const auto& targets = std::get<SparseMatrix>(example.values.back().matrix);
    for (const SparseMatrix::Entry& entry : targets.entries) counts[entry.col] += entry.value;
  }
  ShellOk(dir_, Command(kOnePass));
  const std::vector<float> priors = LoadNnet3(dir_ / "out.mdl").priors;
  ASSERT_EQ(priors.size(), counts.size());
  const double total = std::reduce(counts.begin(), counts.end());
  for (size_t pdf = 0; pdf < counts.size(); ++pdf)
    EXPECT_FLOAT_EQ(priors[pdf], counts[pdf] / total);

  ShellOk(dir_, Command(kOnePass + std::string("--checkpoint-dir=saved")));
  ShellOk(dir_, "model-average saved/*.safetensors taken.mdl");
  EXPECT_EQ(LoadNnet3(dir_ / "taken.mdl").priors, priors);

  ShellOk(dir_, Command("--steps=1 --set-priors=false"));
  EXPECT_EQ(LoadNnet3(dir_ / "out.mdl").priors, LoadNnet3(dir_ / "0.mdl").priors);
  SaveNnet3(MakeTdnnfJob(), dir_ / "0.mdl");
  ShellOk(dir_, Command("--steps=1"));
  EXPECT_TRUE(LoadNnet3(dir_ / "out.mdl").priors.empty());
}

TEST_F(FrameTrainingTest, HeldOutUtterancesAreWholeAndNotTrainedOn) {
  std::vector<kaldi::Example> examples = LoadExamples(SpeechPath("egs/train.egs"));
  for (size_t at = 0; at < examples.size(); ++at) {
    examples[at].key = fmt::format("speaker-{}-{}", at / 8, at % 8 * 8);
  }
  SaveExamples(examples, dir_ / "egs");
  const Outcome outcome =
      ShellOk(dir_, Command("--validation-fraction=0.3 --epochs=1 --batch-size=1"));
  const int held_out = NumberAfter(outcome.err, "Holding out");
  EXPECT_GT(held_out, 0);
  EXPECT_EQ(held_out % 8, 0);
  EXPECT_TRUE(outcome.Logged(fmt::format("for {} steps", 256 - held_out))) << outcome.err;

  const Outcome given =
      ShellOk(dir_, Command("--validation-data=data/egs/merged.egs --batch-size=3"));
  EXPECT_FALSE(given.Logged("Holding out"));
  EXPECT_NEAR(given.Value("valid-loss"), Evaluate("out.mdl egs").Value("loss"), 1e-4);
}

TEST_F(FrameTrainingTest, BadInputWritesNoModel) {
  const auto expect_refused = [&](const std::string& command, std::string_view text) {
    const Outcome outcome = Shell(dir_, command);
    EXPECT_NE(outcome.status, 0);
    EXPECT_TRUE(outcome.Logged(text)) << outcome.err;
    EXPECT_FALSE(std::filesystem::exists(dir_ / "out.mdl"));
  };
  expect_refused(Command("", "0.mdl data/degs/tdnn-steps.degs.gz"), "found lattices");
  expect_refused(Command("", "data/models/tdnnf.mdl egs"),
                 "example merged-0-32: expected targets of width 64 for output, found 104");
  expect_refused(Command("", "0.mdl 'ark:head -c 100000 egs |'"), "merged-1-32");
  expect_refused(Command("", "0.mdl 'ark:true |'"), "no frames");
  expect_refused(Command("--validation-data='ark:true |'"), "--validation-data");
  expect_refused("cat egs | " + Command("", "0.mdl ark:-"), "only --epochs=1");
  ShellOk(dir_, "cat egs | " + Command(kOnePass, "0.mdl ark:-", "piped.mdl"));
  ShellOk(dir_, Command(kOnePass) + " && cmp out.mdl piped.mdl");
}

TEST_F(FrameTrainingTest, KilledAtRandomItEndsWithTheUndisturbedModel) {
  // This model has natural gradient and self-repair.
  const std::string in = "data/models/tiny.mdl data/egs/train.egs";
  const std::string options =
      "--num-threads=2 --batch-size=16 --epochs=30 --momentum=0.5 --validation-fraction=0.1 ";
  const Outcome calm = ShellOk(dir_, Command(options, in, "calm.mdl"));
  const Kills kills =
      KillAndResume(dir_, Command(options + "--checkpoint-dir=saved --checkpoint-interval=13", in),
                    "saved", 9, 1);
  EXPECT_GE(kills.total, 3);
  EXPECT_GE(kills.inside_checkpoint, 1);
  EXPECT_TRUE(kills.last.Logged("Resuming at step"));
  ShellOk(dir_, "cmp calm.mdl out.mdl");
  EXPECT_EQ(kills.last.Value("valid-loss"), calm.Value("valid-loss"));
  EXPECT_EQ(Evaluate("$(ls saved/* | tail -1) egs").out, Evaluate("out.mdl egs").out);
}

}  // namespace
}  // namespace hone::testing
