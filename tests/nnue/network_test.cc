#include "nnue/network.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/threads.h"
#include "nnet/transfer.h"
#include "nnue/engine_file.h"
#include "nnue/initialize.h"
#include "nnue/loss_options.h"
#include "nnue/loss_support.h"
#include "nnue/position_kernels.h"
#include "nnue/reference_net.h"
#include "optim/optimizer.h"
#include "support/devices.h"
#include "support/parse_options.h"
#include "support/random_games.h"
#include "support/random_nets.h"

namespace hone::testing {
namespace {

using binpack::TrainingPosition;

constexpr float kLambda = 0.75;
constexpr int kDirections = 2;

std::string KingBuckets(int entries, int buckets) {
  std::vector<int> table(entries);
  for (int square = 0; square < entries; ++square) table[square] = square % buckets;
  return " --king-buckets=" + FormatValue(table);
}

std::vector<TrainingPosition> RandomPositions(size_t count) {
  std::vector<binpack::Entry> entries = RandomGames(count / 10 + 1, 5);
  Random(1, "order").Shuffle(std::span(entries));
  std::vector<TrainingPosition> positions(count);
  for (size_t i = 0; i < count; ++i) positions[i] = binpack::ToTrainingPosition(entries.at(i));
  return positions;
}

// Every tensor is random, and activations fall below, within and above their clipped range.
Model LivelyModel(const nnue::Architecture& net) {
  Model model = Model::Zeros(net.ToHeader(), net.MakeLayout());
  for (Tensor& tensor : model.tensors) {
    const bool is_bias = tensor.shape.size() == 1;
    const double bound = is_bias                            ? 0.6
                         : tensor.name.starts_with("dense") ? 2 / std::sqrt(tensor.shape[1])
                                                            : 0.15;
    std::ranges::copy(RandomFloats(tensor.floats().size(), &tensor - model.tensors.data(), bound),
                      tensor.floats().begin());
    // Master's export has room for 127/128, also in the sum with a shared matrix.
    if (net.style == nnue::Style::kStockfishMaster && bound > 0.49 && !is_bias) {
      for (float& weight : tensor.floats()) weight *= 0.49 / bound;
    }
  }
  return model;
}

// The reference's loss, and its slopes along a few random directions within each tensor.
struct Expected {
  double loss = 0;
  std::map<std::string, std::vector<double>> slopes;
};

Expected ComputeExpected(const nnue::Architecture& net, const Model& raw,
                         std::span<const TrainingPosition> positions, bool rounded) {
  constexpr double kStep = 1e-9;
  const Model model = rounded ? nnue::ImportNet(nnue::ExportNet(raw, {})) : raw;
  ReferenceNet reference(net, model);
  if (rounded) reference.RoundActivations();
  Expected expected;
  expected.loss = reference.LossSum(positions, kLambda);
  for (auto& [name, values] : reference.tensors) {
    const std::span<const float> start = model[name];
    for (int number = 0; number < kDirections; ++number) {
      const std::vector<float> direction = RandomFloats(values.size(), 100 + number);
      const auto loss_at = [&, &moved = values](double step) {
        for (size_t i = 0; i < moved.size(); ++i) moved[i] = start[i] + step * direction[i];
        return reference.LossSum(positions, kLambda);
      };
      expected.slopes[name].push_back((loss_at(kStep) - loss_at(-kStep)) / (2 * kStep));
    }
    values.assign(start.begin(), start.end());
  }
  return expected;
}

class NetworkTest : public DeviceTest {
 protected:
  struct Result {
    double loss;
    Model gradients;
  };

  Result RunBatch(const nnue::Architecture& net, const Model& model,
                  const std::vector<TrainingPosition>& positions,
                  const std::string& loss_options = "") {
    const Parameters parameters = UploadModel(device(), model, net.MakeLayout());
    nnue::Network network(device(), net, parameters, ParseLoss(net, loss_options).loss(),
                          positions.size() + 3);
    const Buffer<double> loss(device(), 1);
    const auto replayer = device().NewReplayer();
    // The last of these is a replay, and must not remember the others.
    for (const bool is_last : {false, false, true}) {
      const std::span<TrainingPosition> batch = network.Acquire();
      std::ranges::copy(positions, batch.begin());
      if (!is_last) std::ranges::fill(batch, positions.back());
      network.Send(positions.size(), {is_last ? kLambda : 0});
      loss.Zero();
      parameters.gradients.Zero();
      replayer->Run(0, [&] { network.ForwardAndBackward(loss.data()); });
    }
    return {loss.Download().front(),
            DownloadModel(device(), model.header, parameters.layout, parameters.gradients.data())};
  }

  // What three replayed steps on different batches add to the weights, then the sum of their
  // reports.
  std::vector<float> Change(const nnue::Architecture& net, const std::string& rule, bool fused) {
    constexpr int kBatch = 300;
    static const std::vector<TrainingPosition> positions = RandomPositions(3 * kBatch);
    Parameters parameters = UploadModel(device(), LivelyModel(net), net.MakeLayout());
    nnue::Network network(device(), net, parameters, ParseLoss(net, "").loss(), kBatch);
    Optimizer optimizer(device(), parameters, ParseOptions<OptimizerOptions>(rule));
    if (fused) {
      for (const GatheredGradient& table : network.HandOverGradients()) optimizer.Gather(table);
      for (const WeightCopy& copy : network.HandOverCopies()) {
        optimizer.Copy(copy);
        MakeCopy(device(), copy);
      }
    }
    const std::vector<float> start = parameters.weights.Download();
    const Buffer<double> sums(device(), 2);
    const auto replayer = device().NewReplayer();
    for (int step = 0; step < 3; ++step) {
      std::copy_n(&positions[step * kBatch], kBatch, network.Acquire().begin());
      network.Send(kBatch, {kLambda});
      optimizer.BeginStep(step + 1, 0.01, 1 / (nnue::kGradientScale * kBatch));
      replayer->Run(0, [&] {
        network.ForwardAndBackward(sums.data());
        optimizer.Update(sums.data(), sums.data() + 1);
      });
    }
    EXPECT_EQ(parameters.gradients.Download(), std::vector<float>(start.size()));
    std::vector<float> change = parameters.weights.Download();
    std::ranges::transform(change, start, change.begin(), std::minus());
    change.push_back(sums.Download()[1]);
    return change;
  }

  void CheckFusedUpdate(const std::string& options, const std::string& rule) {
    SCOPED_TRACE(options + " " + rule);
    const nnue::Architecture net = ParseArchitecture(options);
    const std::vector<float> fused = Change(net, rule, true);
    const std::vector<float> plain = Change(net, rule, false);
    EXPECT_NEAR(fused.back() / plain.back(), 1, 1e-4);
    const Layout layout = net.MakeLayout();
    for (const Segment& tensor : layout.segments()) {
      const float* const expected = &plain[tensor.offset];
      EXPECT_LT(RelativeError(std::span(fused).subspan(tensor.offset, tensor.size),
                              std::vector<double>(expected, expected + tensor.size)),
                1e-3)
          << tensor.name;
    }
  }

  void CheckAgainstReference(const std::string& options, size_t count,
                             const std::string& loss = "") {
    const std::string key = options + " " + loss;
    SCOPED_TRACE(key);
    const nnue::Architecture net = ParseArchitecture(options);
    const Model model = LivelyModel(net);
    const std::vector<TrainingPosition> positions = RandomPositions(count);
    static std::map<std::string, Expected> cache;
    const bool rounded = ParseLoss(net, loss).loss().quantisation_aware;
    if (!cache.contains(key)) cache[key] = ComputeExpected(net, model, positions, rounded);
    const Expected& expected = cache[key];

    const Result result = RunBatch(net, model, positions, loss);
    EXPECT_NEAR(result.loss / expected.loss, 1, mixed() ? 1e-3 : 1e-5);
    for (const auto& [name, slopes] : expected.slopes) {
      const std::span<const float> gradient = result.gradients[name];
      const double norm =
          std::sqrt(std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0));
      EXPECT_GT(norm, 0) << name;
      for (int number = 0; number < kDirections; ++number) {
        const std::vector<float> direction = RandomFloats(gradient.size(), 100 + number);
        const double slope =
            std::inner_product(gradient.begin(), gradient.end(), direction.begin(), 0.0);
        // Rounding to 16 bits moves about one activation in 2000 across a kink, which changes
        // the gradient by the root of that share.
        EXPECT_NEAR(slope, slopes[number] * nnue::kGradientScale, norm * (mixed() ? 5e-2 : 1e-4))
            << name;
      }
    }
  }
};

TEST_P(NetworkTest, NetsWithoutHiddenLayersMatchTheReference) {
  CheckAgainstReference("--width=136", 333);
  CheckAgainstReference("--width=7 --activation=crelu --output-buckets=3", 1);
  CheckAgainstReference("--width=37 --output-buckets=8 --mirror", 200);
  CheckAgainstReference("--width=48 --activation=pairwise --factorizer" + KingBuckets(64, 5), 200);
}

TEST_P(NetworkTest, NetsWithHiddenLayersMatchTheReference) {
  CheckAgainstReference(
      "--width=64 --activation=pairwise --hidden=16:32 --output-buckets=8 --mirror --factorizer" +
          KingBuckets(32, 7),
      700);
  CheckAgainstReference("--width=21 --hidden=5 --output-buckets=2" + KingBuckets(64, 3), 130);
  CheckAgainstReference("--width=26 --activation=pairwise --hidden=9:3:4 --hidden-activation=crelu",
                        130);
}

TEST_P(NetworkTest, StockfishNetsMatchTheReference) {
  CheckAgainstReference("--style=stockfish --width=32", 300);
  CheckAgainstReference("--style=stockfish --width=10 --hidden=9:5 --factorizer=false", 100);
}

TEST_P(NetworkTest, MastersNetMatchesTheReference) {
  CheckAgainstReference("--style=stockfish-master --width=16 --hidden=8:8", 60,
                        "--quantisation-aware=false");
}

TEST_P(NetworkTest, GradientsPassStraightThroughRounding) {
  CheckAgainstReference("--style=stockfish-master --width=10 --hidden=8:5", 60);
}

TEST_P(NetworkTest, TheFusedUpdateMovesTheWeightsAsThePlainOneDoes) {
  CheckFusedUpdate("--width=24 --factorizer" + KingBuckets(64, 5), "--epsilon=1e-5");
  CheckFusedUpdate("--width=13" + KingBuckets(64, 2), "--optimizer=momentum --clip-norm=0.01");
  CheckFusedUpdate("--width=8 --factorizer", "--epsilon=1e-5");
  CheckFusedUpdate("--style=stockfish-master --width=8 --hidden=8:5", "--epsilon=1e-5");
}

TEST_P(NetworkTest, WeightsAndAsymmetryScaleEachPositionsShare) {
  const nnue::Architecture net = ParseArchitecture("--width=8");
  const Model model = LivelyModel(net);
  const std::vector<TrainingPosition> positions = RandomPositions(20);
  double weights = 0;
  double loss = 0;
  double slope = 0;
  for (const TrainingPosition& position : positions) {
    const Result alone = RunBatch(net, model, {position});
    const double own_slope = alone.gradients["dense1.bias"][0];
    const double p = 1 / (1 + std::exp(-position.score / 400.0));
    const double weight = 1 + 63 * std::pow((p - 0.5) * (p - 0.5) * p * (1 - p), 0.7);
    weights += weight / positions.size();
    loss += weight * (own_slope > 0 ? 1.5 : 1) * alone.loss;
    slope += weight * (own_slope > 0 ? 1.5 : 1) * own_slope;
  }
  const Result result = RunBatch(net, model, positions, "--w1=6 --w2=0.7 --qp-asymmetry=0.5");
  EXPECT_NEAR(result.loss * weights / loss, 1, 1e-4);
  EXPECT_NEAR(result.gradients["dense1.bias"][0] * weights / slope, 1, 1e-4);
}

TEST_P(NetworkTest, ABatchOfSeveralPassesMatchesTheReference) {
  const int threads = ThreadCount();
  SetThreadCount(1);
  CheckAgainstReference("--width=520 --output-buckets=2 --factorizer", 1100);
  SetThreadCount(threads);
}

TEST_P(NetworkTest, ThreadsChangeOnlyTheRounding) {
  const nnue::Architecture net = ParseArchitecture("--width=200 --hidden=8 --output-buckets=4");
  const Model model = LivelyModel(net);
  const std::vector<TrainingPosition> positions = RandomPositions(1500);
  const int threads = ThreadCount();
  SetThreadCount(1);
  const Result alone = RunBatch(net, model, positions);
  SetThreadCount(7);
  const Result shared = RunBatch(net, model, positions);
  SetThreadCount(threads);
  for (const Tensor& tensor : alone.gradients.tensors) {
    const std::vector<double> expected(tensor.floats().begin(), tensor.floats().end());
    EXPECT_LT(RelativeError(shared.gradients[tensor.name], expected), 1e-5) << tensor.name;
  }
}

TEST_P(NetworkTest, GradientsBeyondSixteenBitsStayFinite) {
  const nnue::Architecture net = ParseArchitecture("--width=16 --hidden=8");
  Model model = LivelyModel(net);
  // Each pair of hidden units cancels, so the output is moderate and its slopes are huge.
  const std::span<float> hidden = model["dense1.weight"];
  std::ranges::copy(hidden.first(hidden.size() / 2), hidden.begin() + hidden.size() / 2);
  std::ranges::fill(model["dense1.bias"], 0.5);
  std::ranges::fill(model["dense2.weight"].first(4), 1e4);
  std::ranges::fill(model["dense2.weight"].last(4), -1e4);
  const Result result = RunBatch(net, model, RandomPositions(50));
  const std::span<const float> gradient = result.gradients["dense1.weight"];
  EXPECT_GT(std::ranges::max(gradient), 65504);
  for (const Tensor& tensor : result.gradients.tensors) EXPECT_NO_THROW(CheckFinite(tensor, ""));
}

TEST_P(NetworkTest, TheSumWithTheSharedMatrixIsKeptWithinEightBits) {
  const nnue::Architecture net = ParseArchitecture("--style=stockfish --width=8");
  Model model = nnue::NewModel(net, 1);
  model["dense1.shared_weight"][3] = 1.5;
  model["dense1.weight"][3] = 1;
  const Parameters parameters = UploadModel(device(), model, net.MakeLayout());
  nnue::Network(device(), net, parameters, nnue::LossOptions(net).loss(), 1).Constrain();
  const Model after =
      DownloadModel(device(), model.header, parameters.layout, parameters.weights.data());
  EXPECT_EQ(after["dense1.weight"][3], 127.0F / 64 - 1.5F);
  EXPECT_EQ(after["dense1.weight"][4], model["dense1.weight"][4]);
}

ON_EVERY_DEVICE(NetworkTest);

}  // namespace
}  // namespace hone::testing
