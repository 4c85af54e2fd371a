#include <algorithm>

#include "base/stopwatch.h"
#include "base/tool.h"
#include "compute/device_options.h"
#include "compute/matrix_ops.h"
#include "optim/optimizer.h"
#include "support/parse_options.h"

namespace hone {
namespace {

constexpr std::string_view kUsage = R"(
Times one update by each rule, and a plain copy of the weights in turn with it. A rule's bytes are
the fewest that it must read and write. The copy is the device's own, and its bytes count twice.

Usage:   optimizer_step [options]
Example: optimizer_step --use-gpu=yes
)";

struct Case {
  const char* key;
  const char* options;
  // Floats read and written for each weight: the weight and the gradient are 4, a slot is 2.
  double floats;
};

// The slow weights are read and written once in 6 or 5 steps. RangerLite only reads one of its
// moments, and reads the gradient once more for its norm.
constexpr Case kCases[] = {{"sgd", "sgd", 4},
                           {"momentum", "momentum", 6},
                           {"adamw", "adamw", 8},
                           {"adamax", "adamax", 8},
                           {"adagrad", "adagrad", 6},
                           {"decayed-adagrad", "decayed-adagrad", 6},
                           {"rmsprop", "rmsprop", 6},
                           {"rmsprop-centered", "rmsprop --centered", 8},
                           {"adadelta", "adadelta", 8},
                           {"ranger", "ranger", 8 + 2.0 / 6},
                           {"ranger-lite", "ranger-lite", 10 + 2.0 / 5}};

constexpr int kRounds = 3;
constexpr int kStepsPerRound = 30;

double SecondsPerCall(Device& device, FunctionRef<void()> call) {
  device.Synchronize();
  const Stopwatch clock;
  for (int i = 0; i < kStepsPerRound; ++i) call();
  device.Synchronize();
  return clock.Seconds() / kStepsPerRound;
}

void Measure(Device& device, Parameters& parameters, const Case& rule) {
  Optimizer optimizer(
      device, parameters,
      testing::ParseOptions<OptimizerOptions>(std::string("--optimizer=") + rule.options));
  const Buffer<float> copy(device, parameters.weights.size());
  const Buffer<double> sums(device, 2);
  Fill(device, parameters.Weights("w"), 0.5);
  Fill(device, parameters.Gradients("w"), 0.01);
  int64_t step = 0;
  double copy_seconds = INFINITY;
  double step_seconds = INFINITY;
  for (int round = 0; round < kRounds; ++round) {
    copy_seconds = std::min(copy_seconds, SecondsPerCall(device, [&] {
                              device.Copy(copy.data(), parameters.weights.data(), copy.bytes());
                            }));
    step_seconds = std::min(step_seconds, SecondsPerCall(device, [&] {
                              optimizer.BeginStep(++step, 1e-3, 1);
                              optimizer.Update(sums.data(), sums.data() + 1);
                            }));
  }
  const double copy_rate = 2 * copy.bytes() / copy_seconds;
  const double rate = rule.floats * copy.bytes() / step_seconds;
  const std::string key = rule.key;
  Report(key + "-step-ms", fmt::format("{:.3f}", 1000 * step_seconds));
  Report(key + "-bytes-per-second", fmt::format("{:.3g}", rate));
  Report(key + "-copy-bytes-per-second", fmt::format("{:.3g}", copy_rate));
  Report(key + "-share-of-copy", fmt::format("{:.2f}", rate / copy_rate));
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    int count = 25'000'000;
    DeviceOptions device_options;
    tool.options().Add("parameters", &count, 1, 2e9, "Number of weights");
    device_options.Register(tool.options());
    tool.Parse(0, 0);
    const auto device = OpenDevice(device_options);
    Layout layout;
    layout.Add({"w", {count}});
    Parameters parameters(*device, layout);
    for (const Case& rule : kCases) Measure(*device, parameters, rule);
  });
}
