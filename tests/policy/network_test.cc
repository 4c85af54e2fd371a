#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

#include <sstream>
#include "base/threads.h"
#include "cluster/exchange.h"
#include "compute/cpu/cpu_device.h"
#include "compute/matrix_ops.h"
#include "network_rig.h"
#include "plain_network.h"
#include "support/finished_gradients.h"
#include "support/torch.h"

namespace hone::policy {
namespace {

using games::SampleBatch;
using plain::Statistics;
using plain::Tensors;
using plain::Values;
using plain::Widen;
using testing::RelativeError;

// Three blocks have every kind of shortcut.
constexpr Architecture kOddNet = {.blocks = 3, .channels = 5, .value_width = 7};
constexpr Architecture kEvenNet = {.blocks = 1, .channels = 24, .value_width = 16};
constexpr LossOptions kLoss = {.value_weight = 0.7,
                               .search_value_weight = 0.4,
                               .policy_weight = 1.3,
                               .temperature = 2,
                               .distillation_weight = 0.3};

double Dot(std::span<const float> left, std::span<const float> right) {
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
}

void ExpectMetrics(const Values& actual, const Values& expected, double tolerance) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    EXPECT_NEAR(actual[i], expected[i], tolerance * (1 + expected[i])) << "metric " << i;
  }
}

// Every tensor of `expected`.
void ExpectTensors(const Model& actual, const Tensors& expected, double tolerance) {
  for (const auto& [name, values] : expected) {
    EXPECT_LE(RelativeError(actual[name], values), tolerance) << name;
  }
}

// Rounding to 16 bits switches an occasional ReLU, which moves so small a net's gradients by a
// fifth. Here a channel is either on or off on every square.
Model WithoutKinks(Model model) {
  for (Tensor& tensor : model.tensors) {
    const std::span<float> values = tensor.floats();
    for (size_t i = 0; i < values.size(); ++i) {
      if (tensor.name.ends_with(kGamma)) values[i] /= 4;
      if (tensor.name.ends_with(kBeta)) values[i] = i % 4 == 3 ? -1.25 : 1.25;
    }
  }
  return model;
}

// A batch and what the plain formulas say about it, found once for all devices.
struct Case {
  Case(const Architecture& student, const std::optional<Architecture>& teaching, bool kinks)
      : net(student), model(kinks ? RandomModel(net, 1) : WithoutKinks(RandomModel(net, 1))) {
    std::optional<plain::Pass> taught;
    if (teaching) {
      teacher = RandomModel(*teaching, 2);
      taught = plain::Run(*teaching, plain::TensorsOf(*teacher), batch, Statistics::kMoving);
    }
    const auto score = [&](const Tensors& weights, Statistics statistics) {
      return plain::Metrics(plain::Run(net, weights, batch, statistics),
                            taught ? &*taught : nullptr, batch, kLoss);
    };
    const Tensors weights = plain::TensorsOf(model);
    in_training = score(weights, Statistics::kOfBatch);
    in_evaluation = score(weights, Statistics::kMoving);
    constexpr double kStep = 1e-8;
    for (const auto& [name, values] : weights) {
      // Of mean square 1, so that a slope's error is about the 2-norm of the gradient's.
      directions[name] = testing::RandomFloats(values.size(), directions.size(), std::sqrt(3));
      Tensors moved = weights;
      for (size_t i = 0; i < values.size(); ++i) moved[name][i] += kStep * directions[name][i];
      slopes[name] = (score(moved, Statistics::kOfBatch).front() - in_training.front()) / kStep;
    }
  }

  Architecture net;
  Model model;
  std::optional<Model> teacher;
  SampleBatch batch = RandomBatch(3, 3);
  Values in_training;
  Values in_evaluation;
  std::map<std::string, std::vector<float>> directions;
  std::map<std::string, double> slopes;
};

class PolicyNetworkTest : public ConvolvingTest {
 protected:
  double tolerance() const { return mixed() ? 5e-3 : 2e-5; }

  void Check(const Case& known) {
    Check(known, /*fuse=*/false);
    if (mixed()) Check(known, /*fuse=*/true);
  }

  void Check(const Case& known, bool fuse) {
    SCOPED_TRACE(fuse ? "fused" : "unfused");
    NetworkRig rig(device(), known.model, 5, kLoss, known.teacher ? &*known.teacher : nullptr,
                   fuse);
    // A full batch leaves its traces in the rows that the short one does not use.
    rig.Step(RandomBatch(5, 4));
    rig.parameters.gradients.Zero();
    ExpectMetrics(rig.Step(known.batch), known.in_training, tolerance());
    ExpectMetrics(rig.Evaluate(known.batch), known.in_evaluation, tolerance());
    ExpectTensors(rig.Weights(), plain::TensorsOf(known.model), 0);
    const Model gradients = rig.Gradients();
    for (const auto& [name, slope] : known.slopes) {
      const double norm = std::sqrt(Dot(gradients[name], gradients[name]));
      EXPECT_NEAR(Dot(gradients[name], known.directions.at(name)), slope,
                  (mixed() ? 0.03 : 5e-4) * (norm + 0.05))
          << name;
    }
    rig.parameters.gradients = {};
    Network(device(), Architecture::FromHeader(known.model.header, ""), rig.parameters, kLoss, 5,
            rig.frozen ? &*rig.frozen : nullptr, fuse)
        .Evaluate(rig.batch, rig.metrics.data());
    ExpectMetrics(rig.TakeMetrics(), known.in_evaluation, tolerance());
  }
};

TEST_P(PolicyNetworkTest, MatchesFiniteDifferences) {
  static const Case rough(kOddNet, std::nullopt, true);
  static const Case smooth(kOddNet, std::nullopt, false);
  Check(mixed() ? smooth : rough);
}

TEST_P(PolicyNetworkTest, MatchesFiniteDifferencesWithATeacher) {
  static const Case rough(kEvenNet, kOddNet, true);
  static const Case smooth(kEvenNet, kOddNet, false);
  Check(mixed() ? smooth : rough);
}

TEST_P(PolicyNetworkTest, FoldedPredictsAsUnfolded) {
  for (const Architecture& net : {kOddNet, kEvenNet}) {
    const Model model = RandomModel(net, 1);
    const SampleBatch samples = {RandomBatch(3, 2).planes, {}, {}};
    const plain::Pass pass = plain::Run(net, plain::TensorsOf(model), samples, Statistics::kMoving);
    FrozenNetwork frozen(device(), model, 4);
    DeviceBatch batch(device(), 4);
    batch.Send(samples);
    const std::vector<Prediction> predictions = frozen.Predict(batch);
    ASSERT_EQ(predictions.size(), 3);
    for (size_t i = 0; i < predictions.size(); ++i) {
      const auto logits =
          std::span(pass.logits).subspan(i * games::kPolicySize, games::kPolicySize);
      EXPECT_LT(RelativeError(predictions[i].logits, logits), tolerance());
      EXPECT_NEAR(predictions[i].value, pass.values[i], tolerance());
      EXPECT_NEAR(predictions[i].search_value, pass.search_values[i], tolerance());
    }
    const Matrix tower = frozen.Encode(batch);
    const Buffer<float> floats(device(), tower.rows * tower.cols);
    AddScaled(device(), tower, 1, Matrix::Of(floats.data(), tower.rows, tower.cols));
    EXPECT_LT(RelativeError(floats.Download(), pass.tower), tolerance());
  }
}

// weights[name] = keep * weights[name] + share * the batch's statistic.
void Blend(Tensors& weights, const SampleBatch& batch, double keep, double share) {
  for (const auto& [name, own] :
       plain::Run(kOddNet, weights, batch, Statistics::kOfBatch).statistics) {
    for (size_t i = 0; i < own.size(); ++i)
      weights[name][i] = keep * weights[name][i] + share * own[i];
  }
}

TEST_P(PolicyNetworkTest, MovesItsStatisticsUnlessTheStepIsSkipped) {
  const Model model = RandomModel(kOddNet, 1);
  NetworkRig rig(device(), model, 2);
  const Buffer<UpdateOutcome> outcomes(device(), std::vector<UpdateOutcome>{{.skip = true}, {}});
  Tensors expected = plain::TensorsOf(model);
  rig.network.BeginStep(1);
  rig.Step(RandomBatch(2, 2));
  rig.network.Commit(outcomes.data());
  ExpectTensors(rig.Weights(), expected, 0);

  for (const auto& [step, share] : {std::pair(5000, 0.01), {191, 0.05}, {1, 1}}) {
    rig.network.BeginStep(step);
    rig.Step(RandomBatch(1, 3));
    rig.network.Commit(outcomes.data() + 1);
    Blend(expected, RandomBatch(1, 3), 1 - share, share);
    ExpectTensors(rig.Weights(), expected, tolerance() * std::max(share, 0.05));
  }
}

// Ranks that take turns: each gets the sum of its own numbers and those of the ranks before it.
class RunningSum : public Exchange {
 public:
  explicit RunningSum(Device& device) : Exchange(Ranks::Alone()), device_(device) {}

  void Sum(const DeviceArray& array) override {
    Values own(array.size);
    device_.Download(own.data(), array.data, own.size() * sizeof(double));
    total_.resize(own.size());
    std::ranges::transform(total_, own, total_.begin(), std::plus());
    device_.Upload(array.data, total_.data(), own.size() * sizeof(double));
  }
  void SumToOwners(const DeviceArray& /*array*/) override { FAIL(); }
  void CopyFromOwners(const DeviceArray& /*array*/) override { FAIL(); }

 private:
  Device& device_;
  Values total_;
};

// Only the first norm sees the same inputs however a batch is shared out.
TEST_P(PolicyNetworkTest, PoolsTheStatisticsOfUnequalAndEmptyShares) {
  const Model model = RandomModel(kOddNet, 1);
  NetworkRig rig(device(), model, 2);
  RunningSum exchange(device());
  SampleBatch whole;
  for (const int positions : {2, 1, 0}) {
    SampleBatch share = RandomBatch(positions, positions);
    // So that the shares' means are far apart.
    if (positions == 1) std::fill_n(share.planes[0].words, 50, ~uint64_t{0});
    whole.planes.insert(whole.planes.end(), share.planes.begin(), share.planes.end());
    rig.batch.Send(share);
    if (positions > 0) rig.network.Step(rig.batch, rig.metrics.data());
    rig.network.Pool(rig.batch, exchange);
  }
  rig.network.BeginStep(1);
  rig.network.Commit(nullptr);
  Tensors expected =
      plain::Run(kOddNet, plain::TensorsOf(model), whole, Statistics::kOfBatch).statistics;
  std::erase_if(expected, [](const auto& tensor) { return !tensor.first.starts_with("initial/"); });
  ASSERT_EQ(expected.size(), 2U);
  ExpectTensors(rig.Weights(), expected, tolerance());
}

TEST_P(PolicyNetworkTest, AnnouncesEachStageWhenItsGradientsAreFinal) {
  const Model model = RandomModel(kOddNet, 1);
  NetworkRig silent(device(), model, 2);
  NetworkRig rig(device(), model, 2);
  silent.Step(RandomBatch(2, 1));
  const std::vector<int64_t> offsets =
      testing::CheckFinishedGradients(rig.parameters, [&] { rig.Step(RandomBatch(2, 1)); });
  ASSERT_EQ(offsets.size(), kOddNet.Stages().size());
  EXPECT_EQ(offsets.back(), 0);
  ExpectTensors(rig.Gradients(), plain::TensorsOf(silent.Gradients()), 1e-6);
}

TEST_P(PolicyNetworkTest, RefreshAveragesTheBatchesAlone) {
  const Model model = RandomModel(kOddNet, 1);
  NetworkRig rig(device(), model, 2);
  Tensors expected = plain::TensorsOf(model);
  for (int index = 0; index < 3; ++index) {
    rig.batch.Send(RandomBatch(2, index));
    rig.network.Refresh(rig.batch, index);
    Blend(expected, RandomBatch(2, index), index == 0 ? 0 : 1, 1.0 / 3);
  }
  ExpectTensors(rig.Weights(), expected, tolerance());
  EXPECT_EQ(std::ranges::count(rig.parameters.gradients.Download(), 0),
            rig.parameters.layout.size());
}

TEST_P(PolicyNetworkTest, SumsTheSquaresOfKernelsOnly) {
  const Model model = RandomModel(kOddNet, 1);
  double expected = 0;
  for (const Tensor& tensor : model.tensors) {
    if (tensor.name.ends_with(kKernel)) expected += 1e-4 * Dot(tensor.floats(), tensor.floats());
  }
  NetworkRig rig(device(), model, 1);
  rig.network.AddKernelSquares(1e-4, rig.metrics.data());
  EXPECT_NEAR(rig.TakeMetrics().front(), expected, 1e-5 * expected);
}

TEST_P(PolicyNetworkTest, ReplaysWithNewBatchesAndWeights) {
  const Architecture net = {.blocks = 1, .channels = 3, .value_width = 2};
  const Model model = RandomModel(net, 1);
  NetworkRig eager(device(), model, 2, kLoss, &model);
  NetworkRig replayed(device(), model, 2, kLoss, &model);
  const Buffer<UpdateOutcome> outcome(device(), 1);
  const auto step = [&](NetworkRig& rig) {
    rig.network.Step(rig.batch, rig.metrics.data());
    const int size = rig.parameters.layout.size();
    AddScaled(device(), Matrix::Of(rig.parameters.gradients.data(), 1, size), -1e-4,
              Matrix::Of(rig.parameters.weights.data(), 1, size));
    rig.network.Commit(outcome.data());
  };
  const std::unique_ptr<Replayer> replayer = device().NewReplayer();
  uint64_t seed = 0;
  for (const int positions : {1, 1, 2, 1}) {
    const SampleBatch samples = RandomBatch(positions, ++seed);
    eager.network.BeginStep(seed);
    replayed.network.BeginStep(seed);
    eager.batch.Send(samples);
    step(eager);
    replayed.batch.Send(samples);
    replayer->Run(positions, [&] { step(replayed); });
    ExpectMetrics(replayed.TakeMetrics(), eager.TakeMetrics(), 1e-6);
  }
  ExpectTensors(replayed.Weights(), plain::TensorsOf(eager.Weights()), 1e-6);
}

// Where there are no fused convolutions, asking for them changes nothing.
TEST_P(PolicyNetworkTest, FusesWhenReplayedAndWhenItAnnouncesGradients) {
  const Architecture net = {.blocks = 2, .channels = 6, .value_width = 2};
  const Model model = WithoutKinks(RandomModel(net, 1));
  NetworkRig unfused(device(), model, 3);
  NetworkRig announcing(device(), model, 3, {}, nullptr, /*fuse=*/true);
  NetworkRig replayed(device(), model, 3, {}, nullptr, /*fuse=*/true);
  const std::unique_ptr<Replayer> replayer = device().NewReplayer();
  for (const uint64_t seed : {1, 2}) {
    replayed.parameters.gradients.Zero();
    replayed.batch.Send(RandomBatch(3, seed));
    replayer->Run(3, [&] { replayed.network.Step(replayed.batch, replayed.metrics.data()); });
  }
  const std::vector<int64_t> offsets = testing::CheckFinishedGradients(
      announcing.parameters, [&] { announcing.Step(RandomBatch(3, 2)); });
  EXPECT_EQ(offsets.size(), net.Stages().size());
  ExpectTensors(replayed.Gradients(), plain::TensorsOf(announcing.Gradients()), 1e-6);

  unfused.Step(RandomBatch(3, 2));
  const double difference = RelativeError(replayed.parameters.gradients.Download(),
                                          Widen(unfused.parameters.gradients.Download()));
  EXPECT_LT(difference, mixed() ? 5e-3 : 1e-6);
  EXPECT_EQ(difference > 1e-6, mixed());
}

ON_EVERY_DEVICE(PolicyNetworkTest);

TEST(PolicyNetworkOnCpuTest, AddsTheSameGradientsWithAnyThreads) {
  const Model model = RandomModel({.blocks = 2, .channels = 2, .value_width = 3}, 1);
  const SampleBatch samples = RandomBatch(70, 2);
  const std::unique_ptr<Device> device = cpu::NewDevice();
  SetThreadCount(1);
  NetworkRig alone(*device, model, 70, kLoss, &model);
  const Values metrics = alone.Step(samples);
  Tensors twice = plain::TensorsOf(alone.Gradients());
  for (auto& [name, values] : twice) {
    for (double& value : values) value *= 2;
  }
  SetThreadCount(2);
  NetworkRig shared(*device, model, 80, kLoss, &model);
  shared.Step(samples);
  ExpectMetrics(shared.Step(samples), metrics, 1e-6);
  ExpectTensors(shared.Gradients(), twice, 1e-4);
  SetThreadCount(AvailableCores());
}

TEST(PolicyNetworkOnCpuTest, RefusesABatchThatIsTooLarge) {
  const std::unique_ptr<Device> device = cpu::NewDevice();
  EXPECT_FAILS(DeviceBatch(*device, 2).Send(RandomBatch(3, 1)), "at most 2 positions, found 3");
}

// As tests/bench/policy_torch.py reads it.
void WriteBatch(const SampleBatch& batch, const std::string& path) {
  const int64_t count = batch.planes.size();
  std::vector<float> targets;
  std::vector<float> policy(count * games::kPolicySize);
  for (int64_t position = 0; position < count; ++position) {
    const games::Targets& target = batch.targets[position];
    targets.insert(targets.end(), {target.result, target.search_value, target.search_weight});
    for (int i = target.policy_begin; i < target.policy_end; ++i) {
      policy[position * games::kPolicySize + batch.policy[i].move] = batch.policy[i].share;
    }
  }
  Output output(path, IfExists::kReplace);
  WriteSafetensors(output, {},
                   {{{"planes", {count, games::kInputPlanes}, "I64"}, batch.planes.data()},
                    {{"targets", {count, 3}}, targets.data()},
                    {{"policy", {count, games::kPolicySize}}, policy.data()}});
  output.CommitDurably();
}

void CompareWithPyTorch(bool distil) {
  const testing::TempDir dir;
  SKIP_WITHOUT_TORCH();
  const Model model = RandomModel({.blocks = 2, .channels = 19, .value_width = 9}, 1);
  const Model teacher = RandomModel(kEvenNet, 2);
  const SampleBatch samples = RandomBatch(4, 3);
  WriteModel(model, *OpenModelOutput(dir / "model"));
  WriteModel(teacher, *OpenModelOutput(dir / "teacher"));
  WriteBatch(samples, dir / "batch");
  const auto script = std::filesystem::absolute("tests/bench/policy_torch.py");
  const testing::Outcome peer = ShellOk(
      dir, fmt::format("python3 '{}' gradients {} model batch >printed && head -n 5 printed",
                       script.string(), distil ? "--teacher=teacher" : ""));

  const std::unique_ptr<Device> device = cpu::NewDevice();
  NetworkRig rig(*device, model, 4, {}, distil ? &teacher : nullptr);
  Values ours = rig.Step(samples);
  ours.resize(Metric::kCountWithoutTeacher);
  ExpectMetrics(ours,
                {peer.Value("total"), peer.Value("value"), peer.Value("search-value"),
                 peer.Value("policy"), peer.Value("accuracy")},
                1e-5);
  Tensors gradients;
  std::istringstream lines(ShellOk(dir, "tail -n +6 printed").out);
  for (std::string name, line; lines >> name && std::getline(lines, line);) {
    ParseValue(Trim(line), gradients[name]);
  }
  EXPECT_EQ(gradients.size(),
            std::ranges::count(rig.parameters.layout.segments(), 1, &Segment::rate));
  const Model own = rig.Gradients();
  for (const auto& [name, expected] : gradients) {
    // A gradient of one element may be the little that is left of terms near 1.
    const double norm = std::sqrt(Dot(own[name], own[name]));
    EXPECT_LT(RelativeError(own[name], expected) * norm, 1e-4 * std::max(1.0, norm)) << name;
  }
}

TEST(PolicyNetworkOnCpuTest, AgreesWithPyTorch) { CompareWithPyTorch(false); }
TEST(PolicyNetworkOnCpuTest, AgreesWithPyTorchWithATeacher) { CompareWithPyTorch(true); }

}  // namespace
}  // namespace hone::policy
