#include <filesystem>
#include <sstream>

#include "support/kaldi.h"
#include "support/kill_and_resume.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

std::string Recipe(const std::string& name) {
  return std::filesystem::absolute("egs/kge/conf/" + name);
}

class KgeTrainTest : public ::testing::Test {
 protected:
  // Sixty people in teams of six, who know their own team and report to the next team's first two.
  void SetUp() override {
    std::string triples;
    for (int a = 0; a < 60; ++a) {
      for (int b = 0; b < 60; ++b) {
        const char* relation = a / 6 == b / 6                           ? "knows"
                               : b / 6 == (a / 6 + 1) % 10 && b % 6 < 2 ? "reports to"
                                                                        : nullptr;
        if (a == b || relation == nullptr) continue;
        triples += "p" + std::to_string(a) + "\t" + relation + "\tp" + std::to_string(b) + "\n";
      }
    }
    WriteFile(dir_ / "graph.tsv", triples);
  }

  static std::string Train(const std::string& options, const std::string& files = "graph.tsv m") {
    return "kge-train-kvsall --use-gpu=no " + options + " " + files;
  }
  Outcome Evaluate(const std::string& arguments) {
    return ShellOk(dir_, "kge-evaluate --use-gpu=no " + arguments);
  }

  TempDir dir_;
};

TEST_F(KgeTrainTest, EveryScorerLearnsWithItsDefaults) {
  for (const std::string scorer :
       {"complex", "distmult", "cp", "simple", "rescal", "tucker", "transe", "rotate", "conve"}) {
    ShellOk(dir_, Train("--dimension=32 --epochs=60 --scorer=" + scorer));
    // Guessing gives 0.08.
    EXPECT_GT(Evaluate("m graph.tsv").Value("mrr"), 0.35) << scorer;
  }
}

TEST_F(KgeTrainTest, TheModelThatValidatedBestIsWrittenAndTheTestSplitHadNoSay) {
  const Outcome trained = ShellOk(dir_, Train(""));
  EXPECT_TRUE(trained.Logged("filtered with train+valid\n")) << trained.err;
  EXPECT_TRUE(trained.Logged("Stopping early"));
  double best = 0;
  for (size_t at = 0; (at = trained.err.find(", mrr ", at + 1)) != std::string::npos;) {
    best = std::max(best, std::stod(trained.err.substr(at + 6)));
  }
  EXPECT_NEAR(Evaluate("--split=valid --filter=train+valid m").Value("mrr"), best, 1e-5);
  EXPECT_EQ(Evaluate("m").out, Evaluate("m graph.tsv").out);
}

TEST_F(KgeTrainTest, TheReportNamesItsRulesAndItsPartsAddUp) {
  ShellOk(dir_, Train("--epochs=1 --dimension=8 --queries=all,sp_2:0.5 --labels=count"));
  const Outcome report = Evaluate("--by-relation --hits=1,60 --ties=worst m");
  EXPECT_TRUE(report.out.starts_with("split test\nfilter train+valid+test\nties worst\n"));
  EXPECT_EQ(report.Value("queries"), 2 * report.Value("triples"));
  EXPECT_EQ(report.Value("hits@60"), 1);
  EXPECT_NEAR(report.Value("sp_.mrr") + report.Value("_po.mrr"), 2 * report.Value("mrr"), 1e-6);
  EXPECT_NEAR(report.Value("relation.0.mrr") * report.Value("relation.0.queries") +
                  report.Value("relation.1.mrr") * report.Value("relation.1.queries"),
              report.Value("mrr") * report.Value("queries"), 1e-4);
  EXPECT_NE(report.out.find(".name reports to\n"), std::string::npos);
  EXPECT_EQ(Evaluate("--queries=all m").Value("queries"), 9 * report.Value("triples"));
  EXPECT_EQ(Evaluate("--score-memory=1K m").Value("mrr"), Evaluate("m").Value("mrr"));
}

TEST_F(KgeTrainTest, AForwardPassReportsTheLossThatAStepStartsFrom) {
  const std::string model = "--dimension=16 --batch-size=1000 ";
  const std::string plain = model + "--entity-dropout=0 --relation-dropout=0 ";
  ShellOk(dir_, Train(plain + "--steps=3", "graph.tsv start"));
  const Outcome forward =
      ShellOk(dir_, Train(model + "--forward-only --initial-model=start", "graph.tsv"));
  const Outcome step = ShellOk(dir_, Train(plain + "--steps=1 --initial-model=start"));
  EXPECT_GT(forward.Value("penalty"), 0);
  EXPECT_NEAR(forward.Value("loss") + forward.Value("penalty"), step.Value("train-loss"), 1e-4);
}

TEST_F(KgeTrainTest, OptionsThatCannotActAreRefusedBeforeAnythingIsWritten) {
  const std::pair<const char*, const char*> cases[] = {
      {"--queries=sp_:-1", "0 or more"},
      {"--queries=sp_:0", "at least one"},
      {"--queries=^p_2", "^p_2"},
      {"--queries=sp_2 --regime=1vsall", "multi-hop"},
      {"--queries=s_o --scorer=conve", "entities only"},
      {"--scorer=conve --dimension=256", "such as 288"},
      {"--scorer=conve --reciprocal=false", "needs --reciprocal"},
      {"--dimension=7", "even"},
      {"--distance-norm=2", "no effect"},
      {"--labels=count --loss=bce", "no minimum"},
      {"--labels=count", "no effect"},
      {"--scorer=transe --fused-loss", "no effect"},
      {"--label-smoothing=1", "less than 1"},
      {"--label-smoothing=0.1 --regime=1vsall", "no effect"},
      {"--label-smoothing=0.01 --smoothing-form=libkge", "1/60"},
      {"--label-smoothing=0.3 --smoothing-form=libkge --loss=bce --queries=s_o", "1/2"},
      {"--entity-dropout=-0.1", "--auto-correct"},
      {"--penalty=none --entity-penalty=1", "no effect"},
      {"--predict-reciprocals", "s_o"},
      {"--forward-only", "GRAPH alone"}};
  for (const auto& [options, message] : cases) {
    const Outcome outcome = Shell(dir_, Train(std::string("--print-args=false ") + options));
    EXPECT_EQ(outcome.status, 1) << options;
    EXPECT_TRUE(outcome.Logged(message)) << outcome.err;
  }
  EXPECT_EQ(dir_.List().size(), 1);
  const Outcome corrected =
      ShellOk(dir_, Train("--steps=1 --auto-correct --entity-dropout=-0.1 --label-smoothing=0.01 "
                          "--smoothing-form=libkge"));
  EXPECT_TRUE(corrected.Logged("--label-smoothing from 0.01 to 1/60"));
  EXPECT_TRUE(Shell(dir_, Train("--initial-model=m --queries=all", "graph.tsv n"))
                  .Logged("no wildcard rows"));
  EXPECT_EQ(Shell(dir_, Train("--initial-model=m --dimension=4", "graph.tsv n")).status, 1);
}

TEST_F(KgeTrainTest, ValidationRanksWhatIsTrained) {
  for (const auto& [trained, ranked] : {std::pair("all", "sp_,_po"),
                                        {"sp_,s_o", "sp_"},
                                        {"s_o:2,s^_", "s_o,s^_"},
                                        {"sp_2", "sp_2"}}) {
    EXPECT_TRUE(ShellOk(dir_, Train(std::string("--dimension=8 --steps=2 --queries=") + trained))
                    .Logged(std::string("triples for ") + ranked + ", filtered"))
        << trained;
  }
}

TEST_F(KgeTrainTest, ACheckpointIsAWholeModel) {
  ShellOk(dir_, Train("--dimension=8 --steps=5 --early-stopping=0 --checkpoint-dir=saved"));
  EXPECT_EQ(Evaluate("saved/*").out, Evaluate("m").out);
  ShellOk(dir_, "model-average saved/* m mean");
  EXPECT_EQ(ShellOk(dir_, "kge-export mean -").out, ShellOk(dir_, "kge-export saved/* -").out);
}

TEST_F(KgeTrainTest, KaldiReadsExportedVectors) {
  SKIP_WITHOUT_KALDI();
  ShellOk(dir_, Train("--dimension=8 --steps=2"));
  ShellOk(dir_, "kge-export m ark,scp:v.ark,v.scp && kge-export m ark,t:v.txt");
  for (const std::string table : {"ark:v.ark", "scp:v.scp", "ark:v.txt"}) {
    EXPECT_TRUE(KaldiShellOk(dir_, "copy-vector " + table + " ark,t:- | cmp - v.txt")
                    .Logged("Copied 60 vectors"));
  }
}

TEST_F(KgeTrainTest, NewFactsForAModelAreTrainedOn) {
  ShellOk(dir_, Train("--dimension=8 --steps=2"));
  WriteFile(dir_ / "new.tsv", "p0\tknows\tp30\np1\tknows\tp40\np2\tknows\tp50\n");
  ShellOk(dir_, Train("--steps=2 --initial-model=m", "new.tsv m2"));
  EXPECT_EQ(Evaluate("--split=train m2").Value("triples"),
            Evaluate("--split=train m").Value("triples") + 3);
  EXPECT_EQ(Evaluate("m2").Value("triples"), Evaluate("m").Value("triples"));
}

TEST_F(KgeTrainTest, OnlyTheGivenTriplesAreRanked) {
  ShellOk(dir_, Train("--dimension=8 --steps=2 --valid-fraction=0 --test-fraction=0"));
  ShellOk(dir_, "head -n 3 graph.tsv >part.tsv");
  EXPECT_EQ(Evaluate("--split=train m part.tsv").Value("triples"), 3);
}

TEST_F(KgeTrainTest, ARelationsNameCannotForgeALineOfTheReport) {
  ShellOk(dir_, R"(sed 's/knows/"a\nmrr 9"/; s/\t/,/g' graph.tsv >graph.csv)");
  ShellOk(dir_, Train("--dimension=8 --steps=2", "graph.csv m"));
  EXPECT_NE(Evaluate("--by-relation m").out.find(R"(.name a\nmrr 9)"), std::string::npos);
}

TEST_F(KgeTrainTest, AnUnweightedPenaltyNeedsWeightsOfItsOwn) {
  EXPECT_EQ(Shell(dir_, Train("--weighted-penalty=false")).status, 1);
}

TEST_F(KgeTrainTest, EveryShippedRecipeRuns) {
  const Outcome listing = ShellOk(dir_, "ls " + Recipe("*.conf"));
  std::istringstream lines(listing.out);
  int recipes = 0;
  for (std::string recipe; std::getline(lines, recipe); ++recipes) {
    ShellOk(dir_, Train("--config=" + recipe + " --dimension=8 --epochs=1"));
  }
  EXPECT_GE(recipes, 10);
}

TEST_F(KgeTrainTest, KilledAtRandomItEndsWithTheUndisturbedModel) {
  const std::string options =
      "--queries=all --dimension=32 --batch-size=50 --sub-batch-size=16 --epochs=200 "
      "--optimizer=adam --schedule=plateau --rate-decay=0.9 --early-stopping=0 --keep-best ";
  const Outcome calm = ShellOk(dir_, Train(options, "graph.tsv calm"));
  const Kills kills = KillAndResume(
      dir_, Train(options + "--checkpoint-dir=saved --checkpoint-interval=37"), "saved", 9, 1);
  EXPECT_GE(kills.total, 3);
  EXPECT_TRUE(kills.last.Logged("Resuming at step"));
  EXPECT_TRUE(ReadFile(dir_ / "m") == ReadFile(dir_ / "calm"));
  EXPECT_EQ(kills.last.Value("train-loss"), calm.Value("train-loss"));
  EXPECT_TRUE(Shell(dir_, Train(options + "--checkpoint-dir=saved --entity-dropout=0.2"))
                  .Logged("other settings"));
}

TEST_F(KgeTrainTest, TheUntunedRecipeReachesLibKgesAccuracy) {
  SKIP_WITHOUT_DATA();
  for (const auto& [graph, mrr] : {std::pair{"kg/umls", 0.897}, {"kg/kinship", 0.831}}) {
    ShellOk(dir_, Train("--config=" + Recipe("untuned.conf"), DataPath(graph) + " m"));
    EXPECT_NEAR(Evaluate("--split=valid m " + DataPath(graph)).Value("mrr"), mrr, 0.02);
  }
}

}  // namespace
}  // namespace hone::testing
