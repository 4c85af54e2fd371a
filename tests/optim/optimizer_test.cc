#include <algorithm>
#include <cmath>

#include "compute/matrix_ops.h"
#include "reference_optimizer.h"
#include "rig.h"

namespace hone::testing {
namespace {

using OptimizerTest = DeviceTest;

const std::vector<std::string> kRules = {"--optimizer=sgd",
                                         "--optimizer=momentum",
                                         "--optimizer=momentum --momentum-form=velocity",
                                         "--optimizer=momentum --momentum-form=nesterov",
                                         "--optimizer=kaldi",
                                         "--optimizer=kaldi --momentum=0.7",
                                         "--optimizer=adam --beta1=0.8",
                                         "--optimizer=adamw",
                                         "--optimizer=adamw --bias-correction=false",
                                         "--optimizer=adamax",
                                         "--optimizer=adagrad",
                                         "--optimizer=decayed-adagrad",
                                         "--optimizer=rmsprop --rho=0.9",
                                         "--optimizer=rmsprop --centered",
                                         "--optimizer=adadelta",
                                         "--optimizer=ranger",
                                         "--optimizer=ranger-lite"};

Layout AwkwardLayout() {
  return LayoutOf({{.name = "table", .shape = {37, 19}, .clamp = 0.9, .max_change = 0.1},
                   {.name = "bias", .shape = {1}, .decay = 0, .joins_previous = true},
                   {.name = "head", .shape = {256}, .rate = 0.5},
                   {.name = "statistics", .shape = {3}, .rate = 0},
                   {.name = "tail", .shape = {257}, .decay = 2, .max_change = 0.05}});
}

std::vector<float> Columns(const Row& row, const std::string& prefix) {
  std::vector<float> values;
  for (const auto& [name, text] : row) {
    if (name.starts_with(prefix)) values.push_back(std::stof(text));
  }
  return values;
}

// The command line for a row of cases.tsv.
std::string OptionsOf(const Row& row) {
  const std::vector<std::pair<std::string, std::string>> rules = {
      {"momentum_gradient", "momentum"},
      {"momentum_velocity", "momentum --momentum-form=velocity"},
      {"nesterov", "momentum --momentum-form=nesterov"},
      {"rmsprop_centered", "rmsprop --centered"},
      {"decayed_adagrad", "decayed-adagrad"}};
  std::string rule(Split(row.at("case"), "_").front());
  for (const auto& [prefix, words] : rules) {
    if (row.at("case").starts_with(prefix)) rule = words;
  }
  std::string line = "--optimizer=" + rule;
  for (const std::string_view word : Split(row.at("parameters"), " ")) {
    if (word.starts_with("eps=")) {
      line += " --epsilon" + std::string(word.substr(3));
    } else if (word != "-") {
      line += (word.starts_with("decay=") ? " --weight-" : " --") + std::string(word);
    }
  }
  return line;
}

TEST_P(OptimizerTest, FollowsPyTorchsTrajectories) {
  SKIP_WITHOUT_DATA();
  const std::vector<Row> inputs = ReadTable(DataPath("optimizers/inputs.tsv"));
  const std::vector<Row> trajectories = ReadTable(DataPath("optimizers/trajectories.tsv"));
  int steps = 0;
  for (const Row& row : ReadTable(DataPath("optimizers/cases.tsv"))) {
    if (row.at("case").starts_with("paddle")) continue;
    Rig rig(device(), LayoutOf({{"w", {6}}}), Columns(inputs[0], "x"), OptionsOf(row));
    for (const Row& expected : trajectories) {
      if (expected.at("case") != row.at("case")) continue;
      const Row& input = inputs.at(std::stoi(expected.at("step")));
      rig.Step(std::stod(input.at("lr")), Columns(input, "x"));
      const std::vector<float> weights = rig.weights();
      for (int i = 0; i < 6; ++i) {
        EXPECT_NEAR(weights[i], Columns(expected, "w")[i], 1e-6)
            << row.at("case") << ", step " << rig.steps << ", weight " << i;
      }
      ++steps;
    }
  }
  EXPECT_EQ(steps, 19 * 8);
}

TEST_P(OptimizerTest, FollowsTheRangersOfNnuePytorch) {
  SKIP_WITHOUT_DATA();
  for (const auto& [rule, column] :
       {std::pair{"ranger", "ranger"}, {"ranger-lite", "rangerlite"}}) {
    Rig rig(device(), LayoutOf({{"w", {1}}}), std::vector{0.25F},
            std::string("--optimizer=") + rule);
    for (const Row& row : ReadTable(DataPath("chess/optimizer-trace.tsv"))) {
      rig.Step(8.75e-4, std::vector{std::stof(row.at("gradient"))});
      EXPECT_NEAR(rig.weights()[0], std::stod(row.at(column)), 1e-7) << rule << " " << rig.steps;
    }
    EXPECT_EQ(rig.steps, 40);
  }
}

TEST_P(OptimizerTest, EveryRuleCombinesWithEveryLimit) {
  const Layout layout = AwkwardLayout();
  const std::vector<float> start = RandomFlat(layout, 1);
  for (const std::string& rule : kRules) {
    for (const char* limits :
         {"", " --l2=0.1 --clip-value=0.3 --tensor-decay=bias=1",
          " --weight-decay=0.02 --clip-norm=4",
          " --max-param-change=0.002 --clip-value=0.4 --clip-norm=5 --weight-decay=0.01",
          " --freeze=ta[i]l --tensor-rate=*=2 --freeze=b* --tensor-clamp=head=0.5 --clip-norm=3"}) {
      const std::string line = rule + limits;
      Rig rig(device(), layout, start, line);
      ReferenceOptimizer reference(layout, start, ParseOptions<OptimizerOptions>(line));
      for (int step = 0; step < 13; ++step) {
        const std::vector<float> sums = RandomFlat(layout, 10 + step, 4);
        std::vector<double> means(sums.size());
        std::ranges::transform(sums, means.begin(), [](float sum) { return sum / 8; });
        rig.Begin(0.05 / (1 + step), 1.0 / 8);
        rig.Update(sums);
        reference.Step(0.05 / (1 + step), means);
      }
      EXPECT_LT(RelativeError(rig.weights(), reference.weights()), 1e-6) << line;
      EXPECT_EQ(rig.parameters.gradients.Download(), std::vector<float>(layout.size())) << line;
    }
  }
}

TEST_P(OptimizerTest, KaldisRuleLimitsEachGroupAndThenTheWhole) {
  const Layout layout = LayoutOf({{.name = "a.weight", .shape = {1}, .max_change = 3},
                                  {.name = "a.bias", .shape = {1}, .joins_previous = true},
                                  {.name = "b", .shape = {1}}});
  std::vector<float> gradients(layout.size());
  gradients[layout["a.weight"].offset] = -12;
  gradients[layout["a.bias"].offset] = -16;
  gradients[layout["b"].offset] = -8;
  // Half of the running change is (6, 8, 4), of which the first limit leaves (1.8, 2.4, 4).
  for (const auto& [limit, factor] : {std::pair{"0", 1.0F}, {"2", 0.4F}}) {
    Rig rig(device(), layout, std::vector<float>(layout.size()),
            std::string("--optimizer=kaldi --momentum=0.5 --max-param-change=") + limit);
    rig.Step(1, gradients);
    EXPECT_FLOAT_EQ(rig.weights()[layout["a.weight"].offset], 1.8F * factor);
    EXPECT_FLOAT_EQ(rig.weights()[layout["a.bias"].offset], 2.4F * factor);
    EXPECT_FLOAT_EQ(rig.weights()[layout["b"].offset], 4 * factor);
    UpdateOutcome outcome;
    device().Download(&outcome, rig.optimizer.outcome(), sizeof outcome);
    EXPECT_FLOAT_EQ(outcome.change_norm, 5);
    EXPECT_FLOAT_EQ(outcome.change_factor, factor);
    EXPECT_EQ(outcome.momentum, 0.5);
  }
}

TEST_P(OptimizerTest, PatternsReachTheirTensorsOnly) {
  const Layout layout =
      LayoutOf({{"a.weight", {1}}, {"a.bias", {1}}, {"b.weight", {1}}, {"c", {1}}});
  const std::vector<float> ones(layout.size(), 1);
  Rig rig(device(), layout, ones,
          "--optimizer=sgd --l2=1 --tensor-decay=*bias=0 --tensor-rate=*=4 --tensor-rate=a.*=1 "
          "--freeze=c --tensor-clamp=b*=0.25");
  EXPECT_EQ(rig.Step(0.25, ones), 3 * Layout::kBlock);
  const std::vector<float> weights = rig.weights();
  EXPECT_EQ(weights[layout["a.weight"].offset], 0.5);
  EXPECT_EQ(weights[layout["a.bias"].offset], 0.75);
  EXPECT_EQ(weights[layout["b.weight"].offset], -0.25);
  EXPECT_EQ(weights[layout["c"].offset], 1);
}

TEST_P(OptimizerTest, RangerLitePublishesItsSlowWeights) {
  const Layout layout = AwkwardLayout();
  Rig rig(device(), layout, RandomFlat(layout, 1), "--optimizer=ranger-lite");
  for (int step = 0; step < 5; ++step) rig.Step(0.01, RandomFlat(layout, step));
  const std::vector<float> merged = rig.weights();
  rig.Step(0.01, RandomFlat(layout, 5));
  EXPECT_NE(rig.weights(), merged);
  EXPECT_EQ(rig.Published(), merged);
}

TEST_P(OptimizerTest, AWeightThatStartsOutsideItsClampNeverLeavesItAgain) {
  for (const std::string& rule : kRules) {
    Rig rig(device(), LayoutOf({{"w", {1}}}), std::vector{-8.0F}, rule + " --tensor-clamp=w=0.5");
    for (int step = 1; step <= 13; ++step) {
      rig.Step(0.01, std::vector{1.0F});
      EXPECT_EQ(rig.weights()[0], -0.5) << rule << " " << step;
    }
    EXPECT_EQ(rig.Published()[0], -0.5) << rule;
  }
}

TEST_P(OptimizerTest, NoClipOrClampHidesWhatIsNotFinite) {
  const Layout layout = AwkwardLayout();
  for (const std::string& rule : kRules) {
    for (const char* limits : {" --clip-value=1", " --clip-norm=1", " --max-param-change=1"}) {
      for (const float bad : {NAN, INFINITY, 1e30F}) {
        Rig rig(device(), layout, RandomFlat(layout, 1), rule + limits);
        std::vector<float> gradients = RandomFlat(layout, 2);
        EXPECT_TRUE(std::isfinite(rig.Step(0.01, gradients))) << rule << limits;
        gradients[702] = bad;
        EXPECT_FALSE(std::isfinite(rig.Step(0.01, gradients))) << rule << limits << " " << bad;
      }
    }
  }
  Rig overflow(device(), layout, RandomFlat(layout, 1), "--optimizer=sgd");
  EXPECT_FALSE(std::isfinite(overflow.Step(1e30, std::vector{1e10F})));
}

TEST_P(OptimizerTest, ASkippedStepLeavesNoTrace) {
  const Layout layout = AwkwardLayout();
  const std::vector<float> good = RandomFlat(layout, 2);
  std::vector<float> bad = good;
  bad[5] = NAN;
  for (const char* line :
       {"--optimizer=momentum --l2=0.1", "--optimizer=adadelta --clip-value=0.5",
        "--optimizer=momentum --max-param-change=0.01", "--optimizer=kaldi --momentum=0.5"}) {
    Rig calm(device(), layout, RandomFlat(layout, 1), line);
    Rig upset(device(), layout, RandomFlat(layout, 1), line, true);
    for (int step = 0; step < 2; ++step) {
      EXPECT_FALSE(std::isfinite(upset.Step(0.1, bad)));
      upset.Step(0.1, good, INFINITY);
      EXPECT_EQ(upset.parameters.gradients.Download(), std::vector<float>(layout.size()));
      EXPECT_TRUE(std::isfinite(upset.Step(0.1, good)));
      calm.Step(0.1, good);
    }
    const std::vector<float> expected = calm.weights();
    EXPECT_LT(RelativeError(upset.weights(), std::vector<double>(expected.begin(), expected.end())),
              1e-7)
        << line;
  }
}

// Of four rows in turn, one has no gradient, one has terms, one is stored and one has both.
struct GradientParts {
  static constexpr int kTerms = 11;

  GradientParts(const Layout& layout, int step, const std::vector<float>& terms)
      : stored(RandomFlat(layout, 100 + step)), whole(stored.begin(), stored.end()) {
    const Segment& table = layout["table"];
    const int64_t cols = table.shape[1];
    for (int row = 0; row < table.shape[0]; ++row) {
      const auto begin = static_cast<uint32_t>(sources.size());
      const int kind = (row + step) % 4;
      for (int i = 0; kind % 2 == 1 && i <= row % 6; ++i) sources.push_back((row + 3 * i) % kTerms);
      rows.push_back({begin, static_cast<uint32_t>(sources.size()), kind >= 2});
      for (int64_t col = 0, at = table.offset + row * cols; col < cols; ++col, ++at) {
        if (kind < 2) whole[at] = stored[at] = 0;
        for (size_t i = begin; i < sources.size(); ++i) whole[at] += terms[sources[i] * cols + col];
      }
    }
  }

  std::vector<float> stored;
  std::vector<double> whole;
  std::vector<RowGradient> rows;
  std::vector<uint32_t> sources;
};

void CheckGatheredAndCopied(Device& device, const std::string& options, int cols) {
  SCOPED_TRACE(options);
  constexpr int kRows = 21;
  const Layout layout = LayoutOf({{"before", {3}},
                                  {.name = "table", .shape = {kRows, cols}, .clamp = 0.9},
                                  {.name = "shared", .shape = {7, cols}, .rate = 2}});
  Rig rig(device, layout, RandomFlat(layout, 1), options, true);
  ReferenceOptimizer reference(layout, RandomFlat(layout, 1),
                               ParseOptions<OptimizerOptions>(options));
  std::vector<float> values = RandomFloats(GradientParts::kTerms * cols, 2);
  for (float& value : values) value = std::round(value * 256) / 256;
  const Buffer<float> wide_terms(device, values);
  const MatrixBuffer terms(device, GradientParts::kTerms, cols, device.operand_type());
  MakeCopy(device, {Matrix::Of(wide_terms.data(), terms.rows, cols), terms});
  const Buffer<RowGradient> rows(device, kRows);
  const Buffer<uint32_t> sources(device, 6 * kRows);
  const MatrixBuffer copy(device, kRows, cols, device.operand_type());
  const Matrix table = rig.parameters.Weights("table");
  rig.optimizer.Gather({table, rows.data(), sources.data(), terms});
  rig.optimizer.Copy({table, copy, rig.parameters.Weights("shared"), FixedPoint(256)});

  for (int step = 0; step < 7; ++step) {
    const GradientParts parts(layout, step, values);
    rows.Upload(parts.rows);
    sources.Upload(parts.sources);
    if (step == 3) {
      rig.Step(0.02, parts.stored, NAN);
      --rig.steps;
    }
    rig.Step(0.02, parts.stored);
    reference.Step(0.02, parts.whole);
  }
  const std::vector<float> weights = rig.weights();
  EXPECT_LT(RelativeError(weights, reference.weights()), 1e-6);
  EXPECT_EQ(rig.parameters.gradients.Download(), std::vector<float>(layout.size()));

  const Buffer<float> widened(device, kRows * cols);
  AddScaled(device, copy, 1, Matrix::Of(widened.data(), kRows, cols));
  std::vector<float> expected(widened.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    const float shared = weights[layout["shared"].offset + i % layout["shared"].size];
    expected[i] = std::nearbyint((weights[layout["table"].offset + i] + shared) * 256) / 256;
  }
  EXPECT_EQ(widened.Download(), expected);
}

TEST_P(OptimizerTest, GathersGradientsAndWritesCopiesUnderEveryRule) {
  for (const std::string& rule : kRules) {
    CheckGatheredAndCopied(device(), rule + " --max-param-change=0", 24);
  }
  for (const char* options : {"--clip-norm=1", "--clip-value=0.5", "--freeze=table"}) {
    CheckGatheredAndCopied(device(), options, 19);
  }
}

ON_EVERY_DEVICE(OptimizerTest);

TEST(OptimizerOptionsTest, AModelsDefaultsBelongToItsOwnRule) {
  const OptionValues defaults = {{"optimizer", "adamw"},
                                 {"learning-rate", "0.5"},
                                 {"epsilon", "0.25"},
                                 {"weight-decay", "0.125"},
                                 {"bias-correction", "false"}};
  const auto parse = [&](const char* line) {
    return ParseOptions<OptimizerOptions>(line, defaults);
  };
  for (const char* line : {"", "--optimizer=adamw"}) {
    EXPECT_EQ(parse(line).learning_rate, 0.5);
    EXPECT_EQ(parse(line).bias_correction, false);
  }
  EXPECT_EQ(parse("--optimizer=adam").bias_correction, true);
  EXPECT_EQ(parse("--optimizer=adadelta").learning_rate, 1);
  EXPECT_EQ(parse("--optimizer=adadelta").epsilon, 1e-6);
  EXPECT_EQ(parse("--optimizer=sgd").weight_decay, 0);
  EXPECT_EQ(parse("--optimizer=sgd --learning-rate=0.5").learning_rate, 0.5);
}

TEST(OptimizerOptionsTest, RefusesByName) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"--optimizer=sgd --momentum=0.9", "--momentum has no effect with --optimizer=sgd"},
      {"--optimizer=sgd --epsilon=1", "--epsilon has no effect"},
      {"--momentum-form=nesterov", "--momentum-form has no effect"},
      {"--optimizer=adamax --bias-correction=false", "--bias-correction has no effect"},
      {"--l1=1", "--l1 has no effect"},
      {"--optimizer=owlqn --learning-rate=1", "--learning-rate has no effect"},
      {"--optimizer=owlqn --clip-norm=1", "--clip-norm has no effect"},
      {"--optimizer=adam --tensor-decay=bias=1", "--tensor-decay has no effect"},
      {"--optimizer=ranger-lite --l2=1 --weight-decay=1", "--l2 cannot be combined"},
      {"--beta2=1", "--beta2: expected a value"},
      {"--freeze=tabel", "matches no tensor; the model has table, bias"},
      {"--tensor-rate=table", "expected PATTERN=NUMBER"},
      {"--tensor-clamp=table=x", "expected PATTERN=NUMBER"},
      {"--freeze=*", "nothing to train"}};
  for (const auto& refusal : cases) {
    EXPECT_FAILS(ParseOptions<OptimizerOptions>(refusal.first).Adjust(AwkwardLayout()),
                 refusal.second)
        << refusal.first;
  }
}

}  // namespace
}  // namespace hone::testing
