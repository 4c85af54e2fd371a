#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/format.h"
#include "base/parse_number.h"
#include "base/text.h"
#include "support/kaldi.h"
#include "support/kill_and_resume.h"
#include "support/speech_files.h"

namespace hone::testing {
namespace {

// The messages that Kaldi's trainer has too, without their prefixes.
std::vector<std::string> KaldiMessages(const std::string& log) {
  std::vector<std::string> messages;
  for (const std::string_view line : Split(log, "\n")) {
    const std::string_view message = line.substr(line.find(") ") + 2);
    if (message.starts_with("Parameter") || message.starts_with("Average ") ||
        message.starts_with("MMI ") || message.starts_with("Overall") ||
        message.find("-per-frame=") != std::string::npos) {
      messages.emplace_back(message);
    }
  }
  return messages;
}

void ExpectSameButForRounding(const std::string& ours, const std::string& theirs) {
  SCOPED_TRACE(ours + " against " + theirs);
  const std::vector<std::string_view> words = Split(ours, " =,");
  const std::vector<std::string_view> expected = Split(theirs, " =,");
  ASSERT_EQ(words.size(), expected.size());
  for (size_t at = 0; at < words.size(); ++at) {
    if (words[at] == expected[at]) continue;
    const double number = ParseNumber<double>(expected[at]).value_or(NAN);
    EXPECT_NEAR(ParseNumber<double>(words[at]).value_or(NAN), number, 1e-4 * std::abs(number));
  }
}

class DiscriminativeTest : public ::testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_DATA();
    std::filesystem::create_directory_symlink(SpeechPath(""), dir_ / "data");
    ShellOk(dir_, "cp data/models/tiny-ng.mdl 0.mdl && zcat data/degs/tdnn-steps.degs.gz >degs");
  }

  static std::string Command(const std::string& options, const std::string& out = "out.raw",
                             const std::string& in = "0.mdl ark:degs") {
    return fmt::format("nnet-train-discriminative --use-gpu=no {} {} {}", options, in, out);
  }
  Outcome Train(const std::string& options, const std::string& in = "0.mdl ark:degs") {
    return Shell(dir_, Command(options, "out.raw", in));
  }
  Outcome Evaluate(const std::string& arguments) {
    return Shell(dir_, "nnet-evaluate-discriminative --use-gpu=no " + arguments);
  }
  kaldi::Network Trained(const std::string& name = "out.raw") {
    return LoadNnet3(dir_ / name).network;
  }
  // Rewrites the examples.
  void Edit(FunctionRef<void(std::vector<kaldi::Example>&)> edit) {
    std::vector<kaldi::Example> examples = LoadExamples(dir_ / "degs");
    edit(examples);
    SaveExamples(examples, dir_ / "degs");
  }
  void ExpectRefused(const Outcome& outcome, std::string_view text, int status = 255) {
    EXPECT_EQ(outcome.status, status) << outcome.err;
    EXPECT_TRUE(outcome.Logged(text)) << outcome.err;
    EXPECT_FALSE(std::filesystem::exists(dir_ / "out.raw"));
  }
  static void Poison(kaldi::Example& example) {
    DenseMatrix features = ToDense(example.values[0].matrix);
    features.Row(30)[0] = NAN;
    example.values[0].matrix = features;
    example.key = "merged-poisoned-4";
  }

  TempDir dir_;
};

TEST_F(DiscriminativeTest, LogsWhatKaldiLogs) {
  for (const Row& row : ReadTable(SpeechPath("golden/train.tsv"))) {
    SCOPED_TRACE(row.at("result"));
    const Outcome outcome = Train("--print-interval=2 " + row.at("options"),
                                  fmt::format("data/{} data/{}", row.at("model"), row.at("degs")));
    const std::string log = std::filesystem::path(row.at("result")).replace_extension("log");
    std::vector<std::string> theirs = KaldiMessages(ReadFile(SpeechPath(log)));
    // Only the main output gets a line for scripts.
    std::erase_if(theirs, [&](const std::string& message) {
      return message.ends_with("-per-frame=" + row.at("xent_objective"));
    });
    const std::vector<std::string> ours = KaldiMessages(outcome.err);
    ASSERT_EQ(ours.size(), theirs.size()) << outcome.err;
    for (size_t at = 0; at < ours.size(); ++at) ExpectSameButForRounding(ours[at], theirs[at]);
    EXPECT_TRUE(outcome.Logged("Wrote raw nnet model to out.raw"));
  }
}

TEST_F(DiscriminativeTest, TheRecipesCommandWarnsOfNothingAndLeavesOnlyItsModel) {
  ShellOk(dir_, "ln -s $(command -v nnet-train-discriminative) nnet3-discriminative-train");
  const Outcome outcome = ShellOk(
      dir_,
      "./nnet3-discriminative-train --read-cache=cache.0 --write-cache=cache.1 --verbose=0 "
      "--apply-deriv-weights=true --optimization.min-deriv-time=-9 --use-gpu=no "
      "--optimization.max-deriv-time-relative=9 --max-param-change=2.0 --silence-phones=1:2:3 "
      "--criterion=smbr --drop-frames=false --one-silence-class=true --boost=0.0 "
      "--acoustic-scale=0.1 data/models/tiny.mdl 'ark,bg:cat degs | cat |' 1.1.raw");
  EXPECT_TRUE(outcome.Logged("This is Hone's"));
  EXPECT_FALSE(outcome.Logged("WARNING") || outcome.Logged("ERROR")) << outcome.err;
  EXPECT_EQ(Join(dir_.List(), " "), "0.mdl 1.1.raw data degs nnet3-discriminative-train");
  EXPECT_FALSE(LoadNnet3(dir_ / "1.1.raw").transitions);
  EXPECT_TRUE(ShellOk(dir_, "./nnet3-discriminative-train --help").Logged("--use-gpu=yes"));
  EXPECT_TRUE(ShellOk(dir_, "nnet-train-discriminative --help").Logged("--use-gpu=optional"));
}

TEST_F(DiscriminativeTest, InertOptionsWarnAndChangeNothing) {
  ShellOk(dir_, Command("", "plain.raw"));
  const std::string options =
      "--backstitch-training-scale=0.3 --backstitch-training-interval=4 --num-pdfs=104 "
      "--batchnorm-stats-scale=0.5 --l2-regularize-factor=2 --accumulate-gradients=true "
      "--accumulate-output=true --optimization.optimize=false --compiler.cache-capacity=1";
  const Outcome outcome = Train(options);
  for (const std::string_view option : Split(options)) {
    EXPECT_TRUE(outcome.Logged(fmt::format("{} has no effect", Split(option, "=")[0]))) << option;
  }
  ShellOk(dir_, "cmp plain.raw out.raw");
}

TEST_F(DiscriminativeTest, MistakesAreFoundBeforeAnyExampleIsRead) {
  const std::string in = "0.mdl 'ark:touch read |'";
  ExpectRefused(Train("--criterion=mpe", in), "expected one of mmi, mpfe, smbr", 1);
  ExpectRefused(Train("--silence-phones=1:999", in), "999", 1);
  ExpectRefused(Train("--xent-regularize=0.1", in), "an output output-xent of width 104");
  ExpectRefused(Train("--optimizer=owlqn", in), "owlqn", 1);
  ExpectRefused(Shell(dir_, Command("", "missing/out.raw", in)), "missing");
  ExpectRefused(Shell(dir_, Command("", "degs", in)), "is not a model");
  ExpectRefused(Shell(dir_, Command("", "ark:out.raw", in)), "found the table ark:out.raw", 1);
  ExpectRefused(Train("", "data/golden/ng-smbr.raw 'ark:touch read |'"), "found a raw network");
  EXPECT_FALSE(std::filesystem::exists(dir_ / "read"));
}

TEST_F(DiscriminativeTest, DamagedOrEmptyInputWritesNoModel) {
  ShellOk(dir_, "head -c 500000 degs >cut && touch empty");
  ExpectRefused(Train("", "0.mdl ark:cut"), "merged-");
  ExpectRefused(Train("", "0.mdl 'ark,bg:cat degs absent | cat |'"), "cat degs absent");
  ExpectRefused(Train("", "0.mdl ark:empty"), "no frames", 1);
  ExpectRefused(Train("--epochs=2", "0.mdl ark:empty"), "no frames", 1);
  ExpectRefused(Evaluate("0.mdl ark:empty"), "no frames", 1);
  ExpectRefused(Train("", "0.mdl data/egs/merged.egs"), "found a plain one");
}

TEST_F(DiscriminativeTest, AnExampleThatDoesNotFitIsNamed) {
  const std::vector<kaldi::Example> sound = LoadExamples(dir_ / "degs");
  const auto expect_refused = [&](std::string_view text, FunctionRef<void(kaldi::Example&)> edit) {
    std::vector<kaldi::Example> examples = sound;
    edit(examples[2]);
    SaveExamples(examples, dir_ / "degs");
    const Outcome outcome = Train("");
    ExpectRefused(outcome, text);
    EXPECT_TRUE(outcome.Logged(sound[2].key)) << outcome.err;
  };
  using kaldi::Example;
  expect_refused("5000", [](Example& one) { one.supervision[0].alignment[7] = 5000; });
  expect_refused("found -1", [](Example& one) { one.supervision[0].weight = -1; });
  expect_refused("outcome", [](Example& one) { one.supervision[0].name = "outcome"; });
  expect_refused("inlet", [](Example& one) { one.values[0].name = "inlet"; });
  expect_refused("5001", [](Example& one) {
    for (kaldi::Arc& arc : one.supervision[0].lattice.arcs) {
      if (arc.transition_id != 0) arc.transition_id = 5001;
    }
  });
  expect_refused("13", [](Example& one) {
    const int rows = RowsOf(one.values[0].matrix);
    one.values[0].matrix = DenseMatrix{rows, 2, std::vector<float>(size_t{2} * rows)};
  });
}

TEST_F(DiscriminativeTest, AMinibatchWithANanLeavesNoTrace) {
  // One in 102 is within the allowance.
  Edit([](std::vector<kaldi::Example>& examples) {
    for (size_t at = 0; examples.size() < 101; ++at) examples.push_back(examples[at]);
  });
  const std::string options = "--criterion=mmi --momentum=0.5 --natural-gradient=false";
  const Outcome clean = ShellOk(dir_, Command(options, "clean.raw"));
  const Outcome scored = Evaluate("0.mdl degs");
  const double preconditioned = Train("--learning-rate=1e-4").Value("smbr-per-frame");
  Edit([](std::vector<kaldi::Example>& examples) {
    Poison(*examples.insert(examples.begin() + 3, examples[3]));
  });
  const Outcome outcome = Train(options);
  EXPECT_TRUE(outcome.Logged("Skipping step 4 (minibatch merged-poisoned-4)")) << outcome.err;
  EXPECT_EQ(outcome.Value("mmi-per-frame"), clean.Value("mmi-per-frame"));
  ShellOk(dir_, "cmp clean.raw out.raw");
  EXPECT_EQ(Evaluate("0.mdl degs").out, scored.out);

  // Natural gradient starts from the first minibatch. A skipped one shifts its refreshes.
  Edit([](std::vector<kaldi::Example>& examples) {
    std::rotate(examples.begin(), examples.begin() + 3, examples.begin() + 4);
  });
  EXPECT_NEAR(Train("--learning-rate=1e-4").Value("smbr-per-frame"), preconditioned, 1e-3);
}

TEST_F(DiscriminativeTest, TooManyNansFailTheJob) {
  Edit([](std::vector<kaldi::Example>& examples) { Poison(examples[0]); });
  for (const char* options : {"--criterion=mmi --max-param-change=0", "--criterion=smbr"}) {
    ExpectRefused(Train(options), "1 of 6 steps were skipped");
  }
  ExpectRefused(Evaluate("0.mdl degs"), "merged-poisoned-4");
}

TEST_F(DiscriminativeTest, ANanAmongUnmergedExamplesNamesItsExample) {
  std::vector<kaldi::Example> examples = LoadExamples(SpeechPath("degs/tiny.degs"));
  Poison(examples[1]);
  examples[1].key = "poisoned-0";
  SaveExamples(examples, dir_ / "degs");
  const std::string in = "data/models/tdnnf.mdl degs";
  const std::string named = "poisoned-0, which has a value that is not finite, and 1 more";
  ExpectRefused(Train("--buffer-size=1", in), named);
  ExpectRefused(Evaluate(in), named);
  ExpectRefused(Shell(dir_, "egs-merge --compress ark:degs ark:out.raw"), named);
}

TEST_F(DiscriminativeTest, ModelsHaveKaldisNamesForFiles) {
  ShellOk(dir_, Command("") + " && (printf 'key '; cat 0.mdl 0.mdl) >models.ark");
  ShellOk(dir_, Command("", "-", "models.ark:4 degs") + " | cmp - out.raw");
  ShellOk(dir_, Command("", "'| cmp - out.raw'", "'cat 0.mdl |' degs"));
}

TEST_F(DiscriminativeTest, AFinishedRunKnowsWhatCameOnStandardInput) {
  const auto command = [](const char* out) {
    return Command("--checkpoint-dir=saved", out, "0.mdl ark:-");
  };
  ShellOk(dir_, "cat degs | " + command("first.raw"));
  EXPECT_TRUE(ShellOk(dir_, "cat degs | " + command("again.raw")).Logged("already complete"));
  ShellOk(dir_, "cmp first.raw again.raw");
  ExpectRefused(Shell(dir_, "cat degs degs | " + command("out.raw")), "examples have changed");
}

TEST_F(DiscriminativeTest, TwoOutputsShareOneCountOfMinibatches) {
  kaldi::AcousticModel model = LoadNnet3(dir_ / "0.mdl");
  model.network.nodes.push_back(model.network.nodes[model.network.FindNode("output")]);
  model.network.nodes.back().name = "second";
  SaveNnet3(model, dir_ / "0.mdl");
  ShellOk(dir_, Command("--max-param-change=0", "one.raw"));
  Edit([](std::vector<kaldi::Example>& examples) {
    for (kaldi::Example& example : examples) {
      example.supervision[0].weight = 0.25;
      example.supervision.push_back(example.supervision[0]);
      example.supervision[1].name = "second";
      example.supervision[1].weight = 0.75;
    }
  });
  const Outcome two = Train("--max-param-change=0 --print-interval=1");
  EXPECT_TRUE(two.Logged("'second' for minibatches 4-4")) << two.err;
  EXPECT_FALSE(two.Logged("minibatches 5-5"));
  const std::vector<std::string> lines = KaldiMessages(two.err);
  const auto from_end = [&](int place) { return lines.at(lines.size() - place); };
  // The count of stats, like the objective, is per weighted frame.
  EXPECT_EQ(Split(from_end(5))[6], Split(from_end(3))[6]);
  EXPECT_TRUE(from_end(4).ends_with("over 600 frames."));
  EXPECT_TRUE(from_end(2).ends_with("over 1800 frames."));
  EXPECT_LT(Distance(Trained(), Trained("one.raw")), 1e-3 * Distance(Trained(), model.network));
}

TEST_F(DiscriminativeTest, SilencePhonesAreASet) {
  const Outcome reversed = Evaluate(
      "--silence-phones=10:9:8:7:6:5:4:3:2:1 --l2-regularize=0.0005 data/models/tdnnf.mdl "
      "data/degs/tdnnf-valid.degs.gz");
  EXPECT_EQ(reversed.out, Evaluate("--silence-phones=1:2:3:4:5:6:7:8:9:10 --l2-regularize=0.0005 "
                                   "data/models/tdnnf.mdl data/degs/tdnnf-valid.degs.gz")
                              .out);
  EXPECT_TRUE(reversed.Logged(
      fmt::format("Overall smbr objective for 'output' is {:g} + {:g} per frame, over 1840 frames.",
                  reversed.Value("objective"), reversed.Value("l2-term"))))
      << reversed.err;
}

TEST_F(DiscriminativeTest, TheXentObjectiveHasOneSignAndIsPerFrame) {
  const std::string in = "data/models/tdnnf.mdl data/degs/tdnnf-steps.degs.gz";
  const std::string options = "--acoustic-scale=1 --criterion=mmi --xent-regularize=0.1 ";
  const Outcome scored = Evaluate(options + "--batchnorm-test-mode=false " + in);
  const double xent = scored.Value("xent-objective");
  EXPECT_LT(xent, -1);
  EXPECT_TRUE(
      scored.Logged(fmt::format("'output-xent' is {:g} per frame, over 860 frames.", xent)));
  const Outcome trained = Train(options + "--learning-rate=0", in);
  EXPECT_TRUE(trained.Logged(fmt::format("'output-xent' is {:g} over 860 frames.", xent)));
  EXPECT_NEAR(trained.Value("mmi-per-frame"), scored.Value("objective"), 1e-5);
}

TEST_F(DiscriminativeTest, UnmergedExamplesAreAllUsed) {
  const std::string in = "0.mdl data/degs/tdnn-valid-unmerged.degs.gz";
  EXPECT_TRUE(Train("", in).Logged("over 6320 frames."));
  EXPECT_TRUE(Train("--minibatch-size=16,8 --epochs=2", in).Logged("over 12640 frames."));
  EXPECT_TRUE(Train("--minibatch-size=1 --steps=1", in).Logged("in batches of 1 on average"));
  EXPECT_NEAR(Evaluate(in).Value("objective"),
              Evaluate("0.mdl data/degs/tdnn-valid.degs.gz").Value("objective"), 1e-5);
}

TEST_F(DiscriminativeTest, BatchNormThatSeesNoDataKeepsItsStatistics) {
  const kaldi::Network start = LoadNnet3(SpeechPath("models/tdnnf.mdl")).network;
  const std::string in = "data/models/tdnnf.mdl data/degs/tdnnf-steps.degs.gz";
  const Outcome without_xent = Train("--acoustic-scale=1", in);
  EXPECT_TRUE(without_xent.Logged("No minibatch reached batch norm prefinal-xent"));
  EXPECT_FALSE(without_xent.Logged("WARNING"));
  for (const kaldi::Component& component : Trained().components) {
    EXPECT_EQ(component.count > 0, component.type == kaldi::ComponentType::kBatchNorm);
    EXPECT_EQ(component.test_mode, component.IsDropout());
  }
  EXPECT_TRUE(Train("--acoustic-scale=1 --store-component-stats=false", in).Logged("WARNING"));
  ExpectSameBatchNorm(Trained(), start, 1e-6);
}

TEST_F(DiscriminativeTest, OtherRulesAndWholeModelsAreOptions) {
  const double before = Evaluate("0.mdl degs").Value("objective");
  ShellOk(dir_, Command("--optimizer=adam --learning-rate=0.01 --epochs=3 --schedule=cosine "
                        "--raw=false --binary=false "
                        "--log-dir=log",
                        "1.mdl"));
  EXPECT_GT(Evaluate("1.mdl degs").Value("objective"), before + 0.02);
  EXPECT_TRUE(ReadFile(dir_ / "1.mdl").starts_with("<TransitionModel>"));
  EXPECT_NE(ReadFile(dir_ / "log/scalars.jsonl").find("output/objective"), std::string::npos);
}

TEST_F(DiscriminativeTest, KaldiTakesTheOutputBack) {
  SKIP_WITHOUT_KALDI();
  for (const std::string binary : {"true", "false"}) {
    const std::string criterion = binary == "true" ? "--criterion=smbr" : "--criterion=mmi";
    ShellOk(dir_, Command("--binary=" + binary));
    const Outcome kaldi = KaldiShellOk(
        dir_,
        "nnet3-average out.raw out.raw - | nnet3-am-copy --set-raw-nnet=- 0.mdl 1.mdl && "
        "nnet3-discriminative-compute-objf " +
            criterion + " 1.mdl ark:degs");
    EXPECT_FALSE(kaldi.Logged("WARNING")) << kaldi.err;
    const std::vector<std::string> theirs = KaldiMessages(kaldi.err);
    const std::vector<std::string> ours = KaldiMessages(Evaluate(criterion + " 1.mdl degs").err);
    ASSERT_EQ(theirs.size(), 2);
    ASSERT_EQ(ours.size(), 2);
    for (const int at : {0, 1}) ExpectSameButForRounding(ours[at], theirs[at]);
  }
}

TEST_F(DiscriminativeTest, GradientsAreCutAsInKaldi) {
  SKIP_WITHOUT_KALDI();
  const std::string arguments =
      " --use-gpu=no --acoustic-scale=1 --optimization.min-deriv-time=20 "
      "--optimization.max-deriv-time-relative=-30 data/models/tdnnf-ng.mdl "
      "'ark:zcat data/degs/tdnnf-steps.degs.gz |' ";
  ShellOk(dir_, "nnet-train-discriminative" + arguments + "out.raw");
  KaldiShellOk(dir_, "nnet3-discriminative-train" + arguments + "kaldi.raw");
  const kaldi::Network theirs = Trained("kaldi.raw");
  EXPECT_LT(Distance(Trained(), theirs),
            1e-3 * Distance(theirs, Trained("data/models/tdnnf-ng.mdl")));
}

TEST_F(DiscriminativeTest, KilledAtRandomItEndsWithTheUndisturbedModel) {
  // This model has natural gradient and self-repair.
  const std::string in = "data/models/tiny.mdl data/degs/tdnn-valid-unmerged.degs.gz";
  const std::string options = "--num-threads=2 --batch-size=2 --epochs=6 --momentum=0.5 ";
  const Outcome calm = ShellOk(dir_, Command(options, "calm.raw", in));
  const Kills kills = KillAndResume(
      dir_, Command(options + "--checkpoint-dir=saved --checkpoint-interval=7", "out.raw", in),
      "saved", 9, 1);
  EXPECT_GE(kills.total, 3);
  EXPECT_GE(kills.inside_checkpoint, 1);
  EXPECT_TRUE(kills.last.Logged("Resuming at step"));
  ShellOk(dir_, "cmp calm.raw out.raw");
  EXPECT_EQ(kills.last.Value("smbr-per-frame"), calm.Value("smbr-per-frame"));
  EXPECT_TRUE(Train(options + "--checkpoint-dir=saved --criterion=mmi", in)
                  .Logged("criterion was smbr and is now mmi"));
}

}  // namespace
}  // namespace hone::testing
