#include <filesystem>

#include "base/log.h"
#include "base/text.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

// The tests run in the root of the repository.
std::string Installer() {
  return ShellQuote(std::filesystem::absolute("packaging/install.sh").string());
}

// One installation, staged and then moved to its prefix, for tests that leave it as it is.
const TempDir& Installed() {
  static const TempDir dir;
  if (dir.List().empty()) {
    ShellOk(dir,
            "umask 077; DESTDIR='a stage' PREFIX=\"$PWD/my hone\" " + Installer() +
                R"sh( "$(dirname "$(command -v model-info)")" && mv "a stage$PWD/my hone" .)sh");
  }
  return dir;
}

std::string Manual(const std::string& tool) {
  return ShellOk(Installed(),
                 "groff -man -Tascii -P-cbu -rLL=300n 'my hone'/share/man/man1/" + tool + ".1")
      .out;
}

// What Tab offers at the end of the line.
std::string Completions(const std::string& line) {
  return ShellOk(Installed(), "COMP_LINE=" + ShellQuote(line) + R"sh(
      COMP_POINT=${#COMP_LINE} tool=${COMP_LINE%% *}
      . "my hone/share/bash-completion/completions/$tool"
      compopt() { :; }
      complete -p "$tool" >/dev/null && _hone "$tool" "${COMP_LINE##*[ =]}" && echo -n "${COMPREPLY[*]}")sh")
      .out;
}

TEST(Install, EveryProgramHasTheVersionAndAManPageWithEveryOption) {
  SKIP_WITHOUT_PROGRAM("groff");
  const Outcome outcome = ShellOk(Installed(), R"sh(set -e; cd 'my hone'
      for tool in $(ls bin); do "bin/$tool" --version | grep ^hone; done | uniq
      groff -man -ww -z -rLL=200n share/man/man1/*
      for tool in $(ls bin); do
        comm -23 <("bin/$tool" --help 2>&1 | grep -o '^  --[a-z0-9-]*' | tr -d ' ' | sort -u) \
          <(tr -d '\\' <"share/man/man1/$tool.1" | grep -o -e '--[a-z0-9-]*' | sort -u)
      done
      find . ! -perm -o=r)sh");
  EXPECT_EQ(outcome.out, fmt::format("hone {}\n", kVersion));
  EXPECT_EQ(outcome.err, "");
}

TEST(Install, ManPagesHaveTheOptionsOfEachKindOfModel) {
  SKIP_WITHOUT_PROGRAM("groff");
  const std::string train = Manual("nnet-train");
  size_t at = 0;
  for (const char* text :
       {"nnet-train - trains a model\n", "nnet-train [options] MODEL-IN", "--use-gpu=VALUE",
        "One of: yes, no, optional, wait. Default: optional.", "OPTIONS for NNUE",
        "--filter=", "OPTIONS for policy", "--teacher=", "OPTIONS for commentary",
        "--tower-cache=", "OPTIONS for speech", "/my hone/share/doc/hone/README.md"}) {
    at = train.find(text, at);
    ASSERT_NE(at, std::string::npos) << text;
  }
  EXPECT_NE(Manual("nnet-init").find("OPTIONS with --kind=tdnnf"), std::string::npos);
}

TEST(Install, CompletesOptionsAndChoices) {
  EXPECT_EQ(Completions("binpack-shuffle --mem"), "--memory=");
  EXPECT_EQ(Completions("binpack-shuffle --overw"), "--overwrite");
  EXPECT_EQ(Completions("binpack-shuffle --overwrite="), "true false");
  EXPECT_EQ(Completions("nnet-train --optimizer=rang"), "ranger ranger-lite");
  EXPECT_EQ(Completions("nnet-train --tower-c"), "--tower-cache=");
  EXPECT_EQ(Completions("nnet-init --kind=policy --c"), "--channels= --config=");
  EXPECT_EQ(Completions("nnet-init --kind=tdnn --cha"), "");
  EXPECT_EQ(Completions("run-jobs --backend="), "local slurm");
  // Bash then completes file names.
  EXPECT_EQ(Completions("nnet-train --config="), "");
  EXPECT_EQ(Completions("nnet-train "), "");
}

TEST(Install, RecipesFindTheToolsAndWriteNothingUnderThePrefix) {
  SKIP_WITHOUT_PROGRAM("stockfish");
  const TempDir work;
  const Outcome outcome = ShellOk(work, "prefix=" + ShellQuote(Installed() / "my hone") + R"sh(
      set -e; touch start; PATH=/usr/bin:/bin
      echo --width=16 >net.conf
      "$prefix/bin/run-jobs" log "$prefix/share/hone/egs/nnue/run.sh" --net=net.conf --depth=1 \
        --positions=2000 --steps=2 --snapshots=1 --train-option=--batch-size=64 || cat log
      find "$prefix" -newer start)sh");
  EXPECT_EQ(outcome.out, "");
  EXPECT_TRUE(std::filesystem::exists(work / "exp/nnue/default/quantised.bin"));
}

TEST(Install, UninstallsItsOwnFilesOnly) {
  const TempDir dir;
  const std::string remove = "PREFIX='my hone' " + Installer() + " --remove";
  EXPECT_TRUE(Shell(dir, remove).Logged("not installed"));
  const Outcome outcome =
      ShellOk(dir, "cp -al " + ShellQuote(Installed() / "my hone") +
                       " . && touch 'my hone'/{bin/other,share/hone/egs/nnue/conf/mine} && " +
                       remove + " && find . ! -type d | sort");
  EXPECT_EQ(outcome.out, "./my hone/bin/other\n./my hone/share/hone/egs/nnue/conf/mine\n");
}

}  // namespace
}  // namespace hone::testing
