#include <filesystem>

#include "support/testing.h"

namespace hone::testing {
namespace {

// The tests run in the root of the repository.
std::string Recipe(const std::string& file) { return std::filesystem::absolute("egs/kge/" + file); }

TEST(KgeRecipe, RunsEveryStageOnADownloadedGraph) {
  SKIP_WITHOUT_DATA();
  SKIP_WITHOUT_PROGRAM("curl");
  const TempDir dir;
  ShellOk(dir, "mkdir mirror nations && cp " + DataPath("kg/nations") +
                   "/* nations && gunzip nations/* && tar -czf mirror/nations.tar.gz nations && "
                   "cp -r nations mirror/codex-s");
  const std::string run = Recipe("run.sh") + " --mirror=file://$PWD/mirror --dir=exp ";
  const Outcome outcome = ShellOk(
      dir, run + "--download=nations --train-option=--epochs=10 --train-option=--use-gpu=no");
  EXPECT_GT(outcome.Value("mrr"), 0.5);
  EXPECT_NE(outcome.out.find("\t5\t"), std::string::npos) << "the fifth prediction";
  EXPECT_EQ(ShellOk(dir, "wc -l <exp/entities.tsv").out, "14\n");

  EXPECT_TRUE(Shell(dir, run + "--download=codex-s").Logged("not the published codex-s"));
  EXPECT_TRUE(Shell(dir, run + "--download=umls").Logged("cannot download"));
  EXPECT_EQ(ShellOk(dir, "ls exp | grep -c -e codex -e umls || true").out, "0\n");
}

TEST(KgeRecipe, ReplacesNoFileOfTheUser) {
  const TempDir dir;
  ShellOk(dir, "echo a,r,b | tee train.txt test.txt prepared.graph && mkdir own && cp *.txt own");
  for (const char* slip : {" --data=. --dir=.", " --data=own/train.txt --dir=own"}) {
    EXPECT_TRUE(Shell(dir, Recipe("run.sh") + slip).Logged("give another --dir")) << slip;
  }
  EXPECT_EQ(ShellOk(dir, "cat test.txt own/test.txt").out, "a,r,b\na,r,b\n");
}

TEST(KgeRecipe, MakesAGraphOfWordNet) {
  SKIP_UNLESS(std::filesystem::exists("/usr/share/wordnet/data.noun"), "wordnet-base");
  const TempDir dir;
  const Outcome outcome = ShellOk(dir, "awk -v root=canine.n.02 -f " + Recipe("local/wordnet.awk") +
                                           " /usr/share/wordnet/{index,data}.noun >canines && "
                                           "kge-prepare canines graph");
  EXPECT_EQ(outcome.Value("relations"), 3);
  EXPECT_EQ(outcome.Value("duplicates"), 0);
  const std::string triples = ReadFile(dir / "canines");
  EXPECT_NE(triples.find("poodle.n.01\tkind_of\tcanine.n.02\n"), std::string::npos);
  EXPECT_NE(triples.find("dog.n.01\tmember_of\tcanidae.n.01\n"), std::string::npos);
  EXPECT_EQ(triples.find("feline"), std::string::npos);
}

}  // namespace
}  // namespace hone::testing
