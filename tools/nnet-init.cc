#include "base/tool.h"
#include "tasks/designs.h"
#include "tasks/model_file.h"

namespace {

constexpr std::string_view kUsage = R"(
Makes an untrained model. The architecture is given as options, normally from a config file.
They depend on --kind: `nnet-init --kind=tdnn --help` shows those of a TDNN.

Usage:   nnet-init [options] MODEL-OUT
Example: nnet-init --config=egs/nnue/conf/simple-768.conf 0.safetensors
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    const DesignOptions options(tool);
    const std::string out = tool.Parse(1, 1)[0];
    CheckNotAnInput(out, options.design().Inputs());
    const auto output = OpenModelOutput(out);
    WriteAnyModel(options.design().NewModel(tool.options(), tool.seed()), *output);
    Log("Wrote {}", output->name());
  });
}
