#include <algorithm>
#include <cmath>

#include "io/table_reader.h"
#include "kaldi/example.h"
#include "support/kaldi.h"

namespace hone::testing {
namespace {

using kaldi::Example;

class EgsTest : public ::testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_DATA();
    ShellOk(dir_, "S=" + DataPath("speech") +
                      "; cp $S/egs/train.egs egs; cp $S/degs/tiny.degs chain\n"
                      "gunzip -c $S/degs/tdnn-valid-unmerged.degs.gz >degs");
  }

  std::vector<Example> Read(const std::string& name) const {
    std::vector<Example> examples;
    for (TableReader reader(dir_ / name, kaldi::ReadExample); reader.Next();) {
      examples.push_back(std::move(reader.value()));
    }
    return examples;
  }

  static std::string KaldiTool(const std::string& verb, const std::string& data) {
    return (data == "egs" ? "nnet3-" : "nnet3-discriminative-") + verb + "-egs ";
  }

  // Features may differ by `tolerance`. Kaldi's last minibatches come in no fixed order, so the
  // examples are compared without their keys, in the order of their shapes.
  void ExpectSame(const std::string& ours, const std::string& theirs, double tolerance) const {
    std::vector<Example> found = Read(ours);
    std::vector<Example> expected = Read(theirs);
    ASSERT_EQ(found.size(), expected.size());
    const auto rows = [](const Example& example) { return example.values[0].indexes.size(); };
    std::ranges::stable_sort(found, {}, rows);
    std::ranges::stable_sort(expected, {}, rows);
    for (size_t i = 0; i < found.size(); ++i) {
      ASSERT_TRUE(found[i].supervision == expected[i].supervision) << found[i].key;
      ASSERT_EQ(found[i].values.size(), expected[i].values.size());
      for (size_t node = 0; node < found[i].values.size(); ++node) {
        ExpectSame(found[i].values[node], expected[i].values[node], tolerance);
      }
    }
  }

  static void ExpectSame(const kaldi::NodeValues& a, const kaldi::NodeValues& b, double tolerance) {
    ASSERT_TRUE(a.name == b.name && a.indexes == b.indexes && a.matrix.index() == b.matrix.index());
    const auto close = [&](float x, float y) { return std::abs(x - y) <= tolerance; };
    EXPECT_TRUE(std::ranges::equal(ToDense(a.matrix).values, ToDense(b.matrix).values, close));
  }

  void ExpectAsKaldi(const std::string& verb, const std::string& options, const std::string& data) {
    const std::string arguments = options + " ark:" + data + " ark:";
    SCOPED_TRACE(verb + " " + arguments);
    KaldiShellOk(dir_, "egs-" + verb + " " + arguments + "ours && " + KaldiTool(verb, data) +
                           arguments + "theirs");
    ExpectSame("ours", "theirs", kRounding);
  }

  // A few roundings of features, which stay below 128.
  static constexpr double kRounding = 3e-5;
  TempDir dir_;
};

TEST_F(EgsTest, CopyDealsExamplesToItsOutputs) {
  ShellOk(dir_, "egs-copy egs ark:a ark:b.gz ark,scp:c,c.scp && egs-copy --random egs ark:x ark:y");
  const std::vector<Example> all = Read("egs");
  const std::vector<Example> parts[] = {Read("a"), Read("b.gz"), Read("c")};
  for (size_t i = 0; i < all.size(); ++i) ASSERT_TRUE(parts[i % 3].at(i / 3) == all[i]);
  ShellOk(dir_, "egs-copy scp:c.scp ark:- | cmp - c");
  EXPECT_EQ(Read("x").size() + Read("y").size(), all.size());
  EXPECT_NEAR(Read("x").size(), 128, 32);
  ShellOk(dir_, "egs-copy --random --srand=1 egs ark:z ark:/dev/null && ! cmp x z");
}

TEST_F(EgsTest, CopyPicksARandomFrame) {
  ShellOk(dir_, "egs-copy --frame=random --left-context=1 --right-context=0 egs ark:out");
  std::vector<int> counts(8);
  for (const Example& example : Read("out")) {
    const int t = example.values[1].indexes.at(0).t;
    ++counts.at(t);
    EXPECT_EQ(example.values[0].indexes, (std::vector<kaldi::Index>{{0, t - 1, 0}, {0, t, 0}}));
  }
  EXPECT_GT(std::ranges::min(counts), 10);
}

TEST_F(EgsTest, ShuffleKeepsEveryExampleAndFollowsItsSeed) {
  for (const std::string options : {"", "--buffer-size=10"}) {
    ShellOk(
        dir_,
        "shuffle() { egs-shuffle " + options +
            " \"$@\"; }\n"
            "shuffle --srand=1 degs ark:a && shuffle --seed=1 --num-threads=1 - ark:b <degs &&\n"
            "shuffle --srand=2 degs ark:c && cmp a b && ! cmp a c");
    EXPECT_TRUE(std::ranges::is_permutation(Read("a"), Read("degs")));
  }
}

TEST_F(EgsTest, MergeKeepsTheRemainderUnlessToldNotTo) {
  EXPECT_TRUE(ShellOk(dir_, "egs-merge --minibatch-size=100,50 egs ark:out").Logged("discarded 0"));
  std::vector<std::string> keys;
  for (const Example& example : Read("out")) keys.push_back(example.key);
  EXPECT_EQ(keys, (std::vector<std::string>{"merged-0-100", "merged-1-100", "merged-2-50",
                                            "merged-3-6"}));
  EXPECT_TRUE(
      ShellOk(dir_, "egs-merge --minibatch-size=100 --discard-partial-minibatches egs ark:out")
          .Logged("discarded 56"));
}

TEST_F(EgsTest, MergingTwiceIsLikeMergingOnce) {
  ShellOk(dir_,
          "cat chain chain chain >six && egs-merge six ark:once &&\n"
          "egs-merge --minibatch-size=2 six ark:- | egs-merge - ark:twice");
  ExpectSame("twice", "once", 0);
}

TEST_F(EgsTest, AFailureNamesItsCauseAndWritesNothing) {
  const std::vector<std::string> before = dir_.List();
  for (const auto& [command, problem] :
       {std::pair("egs-copy 'ark:head -c 9000 chain |' ark:out", "key lucas-012-324"),
        {"egs-merge 'ark:gunzip -c absent | cat |' ark:out", "failed with status 1"},
        {"egs-shuffle /dev/null ark:out", "none to write"},
        {"egs-copy egs degs", "expected ark:FILE"},
        {"egs-copy egs ark:./egs", "is also an input"},
        {"egs-copy egs ark:out ark,t:./out", "each output once"},
        {"egs-copy --frame=0 degs ark:out", "plain examples only"},
        {"egs-copy --weights=ark:/dev/null egs ark:out", "an entry for the example"},
        {"egs-merge --minibatch-size=0 egs ark:out", "--minibatch-size"}}) {
    const Outcome outcome = Shell(dir_, command);
    EXPECT_NE(outcome.status, 0) << command;
    EXPECT_TRUE(outcome.Logged(problem)) << outcome.err;
  }
  EXPECT_EQ(dir_.List(), before);
}

TEST_F(EgsTest, LoadsNoBlasOrCuda) {
  ShellOk(dir_,
          "for x in copy shuffle merge; do ldd $(command -v egs-$x) || exit; done >libraries &&\n"
          "! grep -E 'blas|cuda' libraries");
}

TEST_F(EgsTest, CopyEditsAsKaldiDoes) {
  SKIP_WITHOUT_KALDI();
  std::string weights;
  std::string names;
  for (const Example& example : Read("egs")) {
    weights += example.key + " 0." + std::to_string(weights.size() % 9 + 1) + "\n";
    names += example.key + " output-" + std::to_string(names.size() % 3) + "\n";
  }
  WriteFile(dir_ / "weights", weights);
  WriteFile(dir_ / "names", names);
  for (const char* options : {"--frame-shift=-1", "--frame=3 --left-context=2 --right-context=20",
                              "--left-context=4", "--weights=ark:weights --outputs=ark:names"}) {
    ExpectAsKaldi("copy", options, "egs");
  }
  for (const char* options : {"--frame-shift=1", "--frame-shift=-2"}) {
    ExpectAsKaldi("copy", options, "chain");
    ExpectAsKaldi("copy", options, "degs");
  }
}

TEST_F(EgsTest, MergeGivesKaldisMinibatches) {
  SKIP_WITHOUT_KALDI();
  ExpectAsKaldi("merge", "", "egs");
  ExpectAsKaldi("merge", "--minibatch-size=1:4", "chain");
  ExpectAsKaldi("merge", "--minibatch-size=1:9", "degs");
  ExpectAsKaldi("merge", "--minibatch-size=70=5/120=16,3 --discard-partial-minibatches=true",
                "degs");
}

TEST_F(EgsTest, KaldiReadsWhatWeWrite) {
  SKIP_WITHOUT_KALDI();
  for (const std::string data : {"egs", "chain"}) {
    for (const std::string tool : {"egs-copy ", "egs-merge ", "egs-merge --compress "}) {
      for (const char* mode : {" ark,scp", " ark,scp,t"}) {
        SCOPED_TRACE(tool + data + mode);
        KaldiShellOk(dir_, tool + data + mode + ":ours,ours.scp && " + KaldiTool("copy", data) +
                               "scp:ours.scp ark:theirs");
        if (mode != std::string(" ark,scp")) ShellOk(dir_, "egs-copy ours ark:b && mv b ours");
        ExpectSame("ours", "theirs", 0);
      }
    }
  }
}

}  // namespace
}  // namespace hone::testing
