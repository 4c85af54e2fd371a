#include <cmath>

#include "nnet/model.h"
#include "support/testing.h"

namespace hone::testing {
namespace {

class ModelAverageTest : public ::testing::Test {
 protected:
  ModelAverageTest() {
    Write("a", {1, 0.1});
    Write("b", {2, 0.1});
    Write("c", {9, 0.1});
  }

  // A model of a kind that no tool knows, with a tensor that is not a weight.
  void Write(const std::string& name, const std::vector<float>& weights,
             const std::string& labels = "xy", const std::string& activation = "relu") {
    Model model{{"toy", {{"activation", activation}}},
                {Tensor::Zeros("w", {std::ssize(weights)}), {{"labels", {2}, "U8"}, labels}},
                name};
    std::ranges::copy(weights, model["w"].begin());
    WriteModel(model, *OpenModelOutput(dir_ / name));
  }

  float Average(const std::string& arguments) {
    ShellOk(dir_, "model-average --overwrite " + arguments + " out");
    const Model mean = ReadModel(dir_ / "out");
    EXPECT_EQ(mean["w"][1], 0.1F);
    EXPECT_EQ(mean.tensors.back().bytes, "xy");
    EXPECT_EQ(mean.header.architecture.at("activation"), "relu");
    return mean["w"][0];
  }

  void ExpectRefusal(const std::string& arguments, const std::string& reason) {
    const std::vector<std::string> before = dir_.List();
    const Outcome outcome = Shell(dir_, "model-average " + arguments);
    EXPECT_NE(outcome.status, 0) << arguments;
    EXPECT_TRUE(outcome.Logged(reason)) << outcome.err;
    EXPECT_EQ(dir_.List(), before);
  }

  TempDir dir_;
};

TEST_F(ModelAverageTest, EqualGivenAndDecayingWeights) {
  EXPECT_EQ(Average("a b c"), 4);
  EXPECT_EQ(Average("--weights=2:1:1 a b 'cat c |'"), 3.25);
  EXPECT_EQ(Average("--decay=0.25 a b c"), 1.25 + 0.25 * (9 - 1.25));
}

TEST_F(ModelAverageTest, RefusesModelsThatDiffer) {
  Write("longer", {1, 2, 3});
  Write("relabelled", {1, 2}, "yx");
  Write("other", {1, 2}, "xy", "tanh");
  ExpectRefusal("a longer out", "expected tensor w to be");
  ExpectRefusal("a relabelled out", "cannot be averaged");
  ExpectRefusal("a other out", "expected --activation to be");
  ExpectRefusal("a 'head -c -1 b |' out", "the end of the file");
}

TEST_F(ModelAverageTest, RefusesBadWeightsAndSlips) {
  ExpectRefusal("--weights=1:2 a b c out", "one for each of the 3 models");
  ExpectRefusal("--weights=2:-1 a b out", "0 or more");
  ExpectRefusal("--weights=1:1 --decay=0.5 a b out", "--weights has no effect");
  ExpectRefusal("a b c", "--overwrite");
  ExpectRefusal("--overwrite a b a", "is also an input");
  WriteFile(dir_ / "notes", "text");
  ExpectRefusal("--overwrite a b notes", "is not a model");
  EXPECT_EQ(ReadModel(dir_ / "c")["w"][0], 9);
}

}  // namespace
}  // namespace hone::testing
