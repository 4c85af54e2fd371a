#include "base/tool.h"
#include "nnue/engine_file.h"
#include "nnue/net_reader.h"

namespace {

constexpr std::string_view kUsage = R"(
Turns an engine's net into a model that can be trained further. A Stockfish file describes itself;
a bullet file needs the options of its architecture, normally from a config file.

Usage:   nnue-import [options] NET MODEL-OUT
Example: nnue-import nn-ad9b42354671.nnue 0.safetensors
         nnue-import --config=egs/nnue/conf/simple-768.conf quantised.bin 0.safetensors
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    nnue::NetReader reader(tool.options(), nnue::NetReader::Accepts::kEngineFiles);
    const std::vector<std::string> files = tool.Parse(2, 2);
    CheckNotAnInput(files[1], std::span(files).first(1));
    const auto output = OpenModelOutput(files[1]);
    // The net is freed first, so that the file's cache can take its pages.
    const Model model = nnue::ImportNet(reader.Read(files[0]));
    WriteModel(model, *output);
    Log("Wrote {}", output->name());
  });
}
