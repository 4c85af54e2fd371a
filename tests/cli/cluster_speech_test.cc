#include <filesystem>

#include "base/format.h"
#include "support/ranks.h"
#include "support/speech_files.h"

namespace hone::testing {
namespace {

constexpr const char* kPlain = "--use-gpu=no --num-threads=1 --natural-gradient=false";

class ClusterSpeechTest : public ::testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_DATA();
    SKIP_WITHOUT_MPI();
    std::filesystem::create_directory_symlink(SpeechPath(""), dir_ / "data");
  }

  // With all that a step does by itself, but for batch norm.
  void SaveModelWithDropout() {
    kaldi::AcousticModel model = LoadNnet3(SpeechPath("models/tiny.mdl"));
    for (kaldi::Component& component : model.network.components) {
      if (component.type == kaldi::ComponentType::kBatchNorm) {
        component.type = kaldi::ComponentType::kGeneralDropout;
        component.dropout.proportion = 0.2F;
      }
      component.self_repair.scale = 1e-3F;
      component.self_repair.lower_threshold = 0.4F;
      if (!component.IsTrained()) continue;
      component.training.l2 = 0.1F;
      component.training.orthonormal_constraint = -1;
    }
    SaveNnet3(model, dir_ / "0.mdl");
  }

  // Trains one.mdl with 2 * `each` examples in a batch, and two.mdl on two ranks.
  std::pair<Outcome, Outcome> ExpectTwoRanksLikeOne(const std::string& command, int each) {
    SaveModelWithDropout();
    const Outcome one = ShellOk(dir_, fmt::format(fmt::runtime(command), kPlain, 2 * each, "one"));
    const Outcome two =
        ShellOk(dir_, Mpirun(2) + fmt::format(fmt::runtime(command), kPlain, each, "two"));
    const kaldi::Network expected = LoadNnet3(dir_ / "one.mdl").network;
    const kaldi::Network found = LoadNnet3(dir_ / "two.mdl").network;
    EXPECT_LT(Distance(found, expected),
              1e-4 * Distance(expected, LoadNnet3(dir_ / "0.mdl").network));
    for (size_t at = 0; at < found.components.size(); ++at) {
      const kaldi::ActivationStatistics& seen = found.components[at].activation;
      const kaldi::ActivationStatistics& due = expected.components[at].activation;
      EXPECT_NEAR(seen.count, due.count, 1e-5 * due.count);
      EXPECT_NEAR(seen.dims_repaired, due.dims_repaired, 1e-5 * due.dims_repaired);
    }
    return {one, two};
  }

  TempDir dir_;
};

// Each pass ends with a single example, which leaves a rank without any.
TEST_F(ClusterSpeechTest, TwoRanksMatchOneProcessOnCrossEntropy) {
  std::vector<kaldi::Example> examples = LoadExamples(SpeechPath("egs/train.egs"));
  examples.resize(97);
  SaveExamples(examples, dir_ / "egs");
  const auto [one, two] = ExpectTwoRanksLikeOne(
      "nnet-train {} --batch-size={} --epochs=3 --momentum=0.5 "
      "--validation-data=data/egs/train.egs "
      "0.mdl ark:egs {}.mdl",
      8);
  EXPECT_NEAR(two.Value("valid-loss"), one.Value("valid-loss"), 1e-4);
  EXPECT_EQ(LoadNnet3(dir_ / "two.mdl").priors, LoadNnet3(dir_ / "one.mdl").priors);
}

TEST_F(ClusterSpeechTest, TwoRanksMatchOneProcessOnSmbr) {
  const auto [one, two] = ExpectTwoRanksLikeOne(
      "nnet-train-discriminative {} --minibatch-size={} --dropout-test-mode=false "
      "--max-param-change=0.01 0.mdl 'ark:zcat data/degs/tdnn-valid-unmerged.degs.gz |' {}.mdl",
      3);
  EXPECT_TRUE(two.Logged("Parameter change too big"));
  EXPECT_NEAR(two.Value("smbr-per-frame"), one.Value("smbr-per-frame"), 1e-5);
  const size_t frames = one.err.find(" over ", one.err.find("Overall average objective"));
  EXPECT_TRUE(two.Logged(one.err.substr(frames, one.err.find('\n', frames) - frames)));
}

// A resumed run gives every rank the leader's weights, so it ends as an unbroken one does only if
// they were the same all along.
TEST_F(ClusterSpeechTest, UnevenShardsResumeAfterOneWasCorrupt) {
  const std::vector<kaldi::Example> examples = LoadExamples(SpeechPath("egs/train.egs"));
  SaveExamples({examples.begin(), examples.begin() + 60}, dir_ / "egs.1");
  SaveExamples({examples.begin() + 60, examples.end()}, dir_ / "egs.2");
  WriteFile(dir_ / "feed",
            R"(if [ -e "$1.broken" ] && compgen -G 'out.mdl.checkpoints/*.safetensors' >/dev/null
then head -c -100 "$1"; else cat "$1"; fi)");
  const auto command = [](std::string_view out) {
    return fmt::format(
        "nnet-train {} --batch-size=16 --epochs=3 --checkpoint-interval=5 "
        "--validation-fraction=0.2 "
        "data/models/tiny.mdl 'ark:bash feed egs.RANK |' {}",
        kPlain, out);
  };
  const Outcome whole = ShellOk(dir_, Mpirun(2) + command("whole.mdl"));
  const Outcome alone = ShellOk(dir_, command("alone.mdl"));
  const size_t held_out = alone.err.find("Holding out");
  EXPECT_TRUE(whole.Logged(alone.err.substr(held_out, alone.err.find(',', held_out) - held_out)));
  EXPECT_EQ(LoadNnet3(dir_ / "whole.mdl").priors, LoadNnet3(dir_ / "alone.mdl").priors);

  WriteFile(dir_ / "egs.2.broken", "");
  const Outcome broken = Shell(dir_, Mpirun(2) + command("out.mdl"));
  EXPECT_EQ(broken.status, 255);
  EXPECT_TRUE(broken.Logged("bash feed egs.2 |")) << broken.err;
  EXPECT_FALSE(std::filesystem::exists(dir_ / "out.mdl"));

  std::filesystem::remove(dir_ / "egs.2.broken");
  const Outcome refused = Shell(dir_, command("out.mdl"));
  EXPECT_TRUE(refused.Logged("only on as many ranks: expected 2, found 1")) << refused.err;
  EXPECT_TRUE(ShellOk(dir_, Mpirun(2) + command("out.mdl")).Logged("Resuming at step"));
  ShellOk(dir_, "cmp whole.mdl out.mdl");
}

}  // namespace
}  // namespace hone::testing
