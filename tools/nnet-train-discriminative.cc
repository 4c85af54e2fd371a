#include "base/tool.h"
#include "compute/device_options.h"
#include "io/shared_input.h"
#include "nnet/model.h"
#include "speech/discriminative.h"
#include "train/site.h"

namespace {

constexpr std::string_view kUsage = R"(
Trains an nnet3 acoustic model on lattices with MMI, boosted MMI, MPFE or sMBR, in place of Kaldi's
nnet3-discriminative-train. By default it makes one pass at the model's own learning rates, and
writes a raw network. Unmerged examples are shuffled and merged.

Usage:   nnet-train-discriminative [options] MODEL-IN DEGS MODEL-OUT
Example: nnet-train-discriminative --silence-phones=1:2:3 0.mdl ark:degs.1.ark 1.raw
)";

constexpr std::string_view kKaldiName = "nnet3-discriminative-train";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  const bool stands_in = std::string_view(argv[0]).ends_with(kKaldiName);
  return RunTool(argc, argv, kUsage, [&](Tool& tool) {
    speech::SequenceTrainingOptions options;
    options.Register(tool.options());
    DeviceOptions device_options = {.use_gpu = stands_in ? UseGpu::kYes : UseGpu::kOptional,
                                    .precision = Precision::kFloat32};
    device_options.Register(tool.options());
    const std::vector<std::string> files = tool.Parse(3, 3);
    options.Finish(tool.options());
    Site site(tool.options(), options.loop.cluster);
    if (stands_in) Log("This is Hone's nnet-train-discriminative, called by Kaldi's name");

    CheckEveryRankCanRead(files[0], site.ranks());
    CheckNotAnInput(files[2], std::span(files).first(2));
    const auto output = site.OpenModelOutput(files[2]);
    const auto device = site.OpenDevice(device_options);
    speech::TrainSequences({*device, files[0], files[1], *output, tool.seed(), site.cluster()},
                           options);
  });
}
