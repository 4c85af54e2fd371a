#include "base/tool.h"
#include "compute/device_options.h"
#include "policy/predictor.h"

namespace {

constexpr std::string_view kUsage = R"(
Prints a line for each position: its value for the mover, from -1 to 1, and the legal moves with
their probabilities, the likeliest first. A position is a FEN, `startpos` or neither, and then any
moves in UCI or SAN. The arguments make one position; without them, each line of standard input does.

Usage:   policy-predict [options] MODEL [POSITION...]
Example: policy-predict --top=3 final.safetensors e4 e5 Nf3
         policy-predict final.safetensors <positions.epd
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    int top = 0;
    DeviceOptions device_options{.precision = Precision::kFloat32};
    tool.options().Add("top", &top, 0, 1e9, "Show only this many moves; 0 shows all");
    device_options.RegisterChoice(tool.options());
    const std::vector<std::string> words = tool.Parse(1, Tool::kAny);
    if (words.size() == 1 && words[0] == "-") {
      FailUsage("MODEL and the positions are both standard input");
    }
    const Model model = ReadModel(words[0]);
    const std::unique_ptr<Device> device = OpenDevice(device_options);
    Output output("-", IfExists::kReplace);
    policy::Predictor predictor(*device, model, top, output);
    if (words.size() > 1) {
      predictor.Answer(Join({words.begin() + 1, words.end()}, " "));
    } else {
      Input input("-");
      Log("Answered {} positions", predictor.AnswerLines(input));
    }
    output.Commit();
  });
}
