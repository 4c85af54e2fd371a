#include "base/tool.h"
#include "compute/device_options.h"
#include "speech/discriminative.h"

namespace {

constexpr std::string_view kUsage = R"(
Scores an nnet3 acoustic model on lattices, in place of Kaldi's nnet3-discriminative-compute-objf.
Prints the main output's `objective` per frame, `frames`, `l2-term` and `posterior-mass`, and with
--xent-regularize `xent-objective`.

Usage:   nnet-evaluate-discriminative [options] MODEL DEGS
Example: nnet-evaluate-discriminative --silence-phones=1:2:3 final.mdl ark:valid.degs
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    speech::SequenceEvaluationOptions options;
    options.Register(tool.options());
    DeviceOptions device_options = {.precision = Precision::kFloat32};
    device_options.Register(tool.options());
    const std::vector<std::string> files = tool.Parse(2, 2);
    options.Finish(tool.options());

    const auto device = OpenDevice(device_options);
    const speech::OutputResult result =
        speech::EvaluateSequences(*device, files[0], files[1], options, tool.seed()).front();
    const auto report = [](std::string_view key, double value) {
      Report(key, fmt::format("{:.7g}", value));
    };
    report("objective", result.objective);
    Report("frames", result.frames);
    report("l2-term", result.l2_term);
    report("posterior-mass", result.posterior_mass);
    if (result.xent_objective) report("xent-objective", *result.xent_objective);
  });
}
