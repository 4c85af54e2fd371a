#include "base/tool.h"
#include "nnue/engine_file.h"

namespace {

constexpr std::string_view kUsage = R"(
Quantises an NNUE model and writes the file that an engine loads. Prints a few check evaluations
and, for a bullet file, its layout and scales; these go to the log if OUT is a pipe.

Usage:   nnue-export [options] MODEL OUT
Example: nnue-export --description='My first net' final.safetensors first.nnue
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    nnue::FileOptions file;
    file.RegisterLayout(tool.options());
    file.RegisterRounding(tool.options());
    file.RegisterStockfish(tool.options());
    const std::vector<std::string> files = tool.Parse(2, 2);
    CheckNotAnInput(files[1], std::span(files).first(1));
    Model model = ReadModel(files[0]);
    file.Check(tool.options(), nnue::Architecture::FromHeader(model.header, model.source).style,
               model.source);
    const nnue::EngineNet net = nnue::ExportNet(model, file);
    model = {};  // Its memory is no longer needed.
    const nnue::Written written = nnue::WriteNet(net, files[1]);
    for (const auto& [key, value] : nnue::DescribeNet(net, written.bytes)) {
      if (written.to_file) {
        Report(key, value);
      } else {
        Log("{} {}", key, value);
      }
    }
  });
}
