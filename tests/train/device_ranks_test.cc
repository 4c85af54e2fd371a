// The loop on two ranks of each device, with a task whose steps are replayed.

#include <fmt/format.h>

#include <array>

#include "cluster/cluster.h"
#include "compute/device_options.h"
#include "compute/map.h"
#include "optim/vector_kernels.h"
#include "support/devices.h"
#include "support/parse_options.h"
#include "support/rerun.h"
#include "train/trainer.h"

namespace hone::testing {
namespace {

// Each is a bucket of its own.
constexpr std::array kTensors = {"upper", "lower"};
constexpr int64_t kTensorSize = (1 << 18) + Layout::kBlock;

Layout TwoTensors() {
  Layout layout;
  layout.Add({kTensors[1], {kTensorSize}});
  layout.Add({kTensors[0], {kTensorSize + Layout::kBlock}});
  return layout;
}

// Example i of each batch pulls the weights towards i times a target.
class PullTask : public Task {
 public:
  PullTask(Device& device, Parameters& parameters, const Ranks& ranks)
      : device_(device),
        parameters_(parameters),
        ranks_(ranks),
        target_(device, RandomFloats(parameters.layout.size(), 1)) {}

  TaskTraits traits() const override { return {}; }
  double examples_per_pass() const override { return 100; }
  int64_t validation_examples() const override { return 0; }
  Evaluation Validate(int64_t /*first*/, int64_t /*count*/) override { return {}; }
  std::string Cursor() const override { return ""; }
  void Seek(const std::string& /*cursor*/) override {}
  OptionValues Identity() const override { return {}; }

  Batch NextBatch(int64_t examples, double /*progress*/) override {
    share_ = ranks_.ShareOf(examples);
    return {.examples = share_.count, .weight = static_cast<double>(share_.count)};
  }

  void Step(double* /*metrics*/) override {
    const auto count = static_cast<float>(share_.count);
    const float pull = count * static_cast<float>(share_.first + share_.end() - 1) / 2;
    for (const char* name : kTensors) {
      const Segment& tensor = parameters_.layout[name];
      Map(device_, Extent{tensor.size / Layout::kBlock, Layout::kBlock},
          CombineOp{parameters_.gradients.data() + tensor.offset, count,
                    parameters_.weights.data() + tensor.offset, -pull,
                    target_.data() + tensor.offset});
      parameters_.FinishedFrom(name);
    }
  }

 private:
  Device& device_;
  Parameters& parameters_;
  const Ranks& ranks_;
  Buffer<float> target_;
  Share share_;
};

class DeviceRanksTest : public DeviceTest {
 protected:
  // The batch of all ranks is 4.
  std::vector<float> Trained(Cluster* cluster, const std::string& options) {
    const Ranks& ranks = cluster != nullptr ? *cluster : Ranks::Alone();
    Parameters parameters(device(), TwoTensors());
    PullTask task(device(), parameters, ranks);
    auto parsed = ParseOptions<TrainerOptions>(
        fmt::format("--optimizer=momentum --learning-rate=0.2 --schedule=constant --steps=3 "
                    "--batch-size={} {}",
                    4 / ranks.size(), options));
    parsed.checkpoints_beside_output = false;
    const TempDir folder;
    const Output output(folder / "model", IfExists::kReplace);
    Train({.device = device(),
           .parameters = parameters,
           .task = task,
           .header = {"pull", {}},
           .seed = 0,
           .output = output,
           .cluster = cluster},
          parsed, [] {});
    return parameters.weights.Download();
  }
};

TEST_P(DeviceRanksTest, TwoRanksGiveTheModelOfOneProcess) {
  SKIP_WITHOUT_EXCHANGE(device());
  Cluster* cluster = JoinCluster();
  if (cluster == nullptr) return RerunAsRanks(2);

  AllowSharedGpu(*cluster);
  const std::vector<float> alone = Trained(nullptr, "");
  const auto error = [&](const std::string& options) {
    return RelativeError(Trained(cluster, options),
                         std::vector<double>(alone.begin(), alone.end()));
  };
  EXPECT_GT(std::abs(alone.back()) + std::abs(alone.front()), 0.01);
  for (const std::string sharding : {"--shard-optimizer=false", "--shard-optimizer"}) {
    EXPECT_LT(error(sharding), 1e-6) << sharding;
    // A number of 16 bits is within 2^-9 of its float.
    const double narrow = error(sharding + " --gradient-bits=16");
    EXPECT_GT(narrow, 1e-5) << sharding;
    EXPECT_LT(narrow, 0x1p-8) << sharding;
  }
  // The gradient is linear in the weights, so that the average of two runs is the run of both.
  EXPECT_LT(error("--sync-interval=2"), 1e-6);
}

INSTANTIATE_TEST_SUITE_P(, DeviceRanksTest, ::testing::Values(Backend::kCpu, Backend::kGpu),
                         BackendName);

}  // namespace
}  // namespace hone::testing
