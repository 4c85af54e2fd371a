#include "base/tool.h"
#include "nnue/initialize.h"

namespace {

constexpr std::string_view kUsage = R"(
Makes an untrained model. The architecture is given as options, normally from a config file.

Usage:   nnet-init [options] MODEL-OUT
Example: nnet-init --config=egs/nnue/conf/simple-768.conf 0.safetensors
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    nnue::Architecture net;
    net.Register(tool.options());
    const std::vector<std::string> files = tool.Parse(1, 1);
    net.Finish(tool.options());
    const auto output = OpenModelOutput(files[0]);
    WriteModel(nnue::NewModel(net, tool.seed()), *output);
    Log("Wrote {}", output->name());
  });
}
