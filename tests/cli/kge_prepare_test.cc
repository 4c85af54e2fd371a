#include "support/commands.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

class KgePrepare : public ::testing::Test {
 protected:
  KgePrepare() {
    ShellOk(dir_, R"(mkdir g
      printf 'a\tr\tb\nb\tr\tc\na\tr\tb\nc\tq\tc\nc\tr\ta\n' >g/train.txt
      printf 'b\tr\tc\nb\tr\ta\na\tq\tc\n' >g/valid.txt
      printf 'a\tr\tb\nc\tr\ta\na\tq\tc\nA\tr\tb\nb\tz\td\n' >g/test.txt)");
  }

  void ExpectFailure(const std::string& arguments, int status, const std::string& message) {
    ShellFails(dir_, "kge-prepare " + arguments, status, message);
  }

  const TempDir dir_;
};

TEST_F(KgePrepare, ReportsWhatItFinds) {
  const Outcome outcome = ShellOk(dir_, "kge-prepare g out");
  EXPECT_EQ(
      outcome.out.substr(0, outcome.out.find("fingerprint")),
      "entities 5\nrelations 3\ntrain 4\nvalid 1\ntest 3\nduplicates 1\nleaks 4\n"
      "valid-in-train 1\ntest-in-train 2\nvalid-in-test 1\nunseen-entities 2\n"
      "unseen-relations 1\nvalid-with-unseen 0\nvalid-reversed-in-train 1\n"
      "test-with-unseen 2\ntest-reversed-in-train 1\ntrain-self-loops 1\nlookalike-names 1\n");
  EXPECT_TRUE(outcome.Logged("the splits leak"));
}

TEST_F(KgePrepare, WarnsOfNamesThatMayBeSlips) {
  WriteFile(dir_ / "f",
            "caf\u00e9,r,CAF\u00c9\n7,r,7.0\nO'Hara,r,O\u2019Hara\n\uff5a,r,z\nNaN,r,70\n"
            "M\u00fcller,r,M\u00f6ller\na-b,r,a\u2013b\n");
  const Outcome outcome = ShellOk(dir_, "kge-prepare f out");
  EXPECT_EQ(outcome.Value("lookalike-names"), 5);
  EXPECT_TRUE(outcome.Logged("line 5: took \"NaN\" for the name of a subject"));
}

TEST_F(KgePrepare, CountsWhatIsKnownOfRealGraphs) {
  SKIP_WITHOUT_DATA();
  const Outcome outcome = ShellOk(dir_, "kge-prepare " + DataPath("kg/fb15k-237") + " out");
  const std::pair<const char*, int> known[] = {
      {"entities", 14541},      {"relations", 237},
      {"train", 272115},        {"leaks", 0},
      {"unseen-entities", 36},  {"valid-with-unseen", 9},
      {"test-with-unseen", 28}, {"train-self-loops", 1625}};
  for (const auto& [key, value] : known) EXPECT_EQ(outcome.Value(key), value) << key;
}

TEST_F(KgePrepare, WritesTheSameFileFromEveryKindOfInput) {
  ShellOk(dir_, R"(set -eo pipefail
    kge-prepare g expected
    same() { kge-prepare "$@" - | cmp - expected; }
    same g/test.txt g/train.txt g/valid.txt
    same --splits=train,valid,test - 'cat g/valid.txt |' g/test.txt <g/train.txt
    same 'cat expected |'
    gzip g/*
    same g
    kge-prepare g out.gz
    same out.gz
    zcat g/train.txt.gz g/valid.txt.gz >a
    zcat g/test.txt.gz >b
    kge-prepare --overwrite --seed=4 'cat a b |' expected
    same --seed=4 a b
    same --seed=4 --pool g
    kge-prepare --overwrite --valid-fraction=0 --test-fraction=0 a expected
    same expected)");
}

TEST_F(KgePrepare, DestroysNothing) {
  ShellOk(dir_, "kge-prepare g out && kge-prepare --overwrite g out && cp -r g before");
  ExpectFailure("g out", 255, "--overwrite");
  ExpectFailure("--overwrite out out", 255, "also an input");
  ExpectFailure("--overwrite g/*", 255, "not a prepared graph, so it will not be replaced");
  ExpectFailure("'cat g/train.txt; false |' new", 255, "failed with status 1");
  ShellOk(dir_, "diff -r g before && test ! -e new");
}

TEST_F(KgePrepare, RefusesWhatItCannotTrust) {
  ShellOk(dir_, R"(kge-prepare g out && head -c -1 out >cut && { cat cut; echo; } >changed &&
    sed 's/version":"1"/version":"2"/' out >newer && cp g/test.txt more)");
  ExpectFailure("cut new", 255, "found the end of the file");
  ExpectFailure("changed new", 255, "expected checksum");
  ExpectFailure("newer new", 255, "expected graph format 1");
  ExpectFailure("--columns=sop out new", 1, "have no effect");
  ExpectFailure("g/train.txt more new", 1, "--splits=train,valid,test");
  ExpectFailure("--splits=train g/train.txt more new", 1, "one for each");
  ExpectFailure("out more new", 1, "must be the only input");
}

TEST_F(KgePrepare, WarnsOfSplitFilesThatAreNotRead) {
  const Outcome outcome = ShellOk(
      dir_, "mv g/test{,1}.txt && touch g/{more_train,train_sample}.txt && kge-prepare g out");
  EXPECT_TRUE(outcome.Logged("Passed over g/more_train.txt;"));
  EXPECT_TRUE(outcome.Logged("Passed over g/test1.txt;"));
}

}  // namespace
}  // namespace hone::testing
