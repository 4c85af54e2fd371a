#include "base/tool.h"
#include "compute/device_options.h"
#include "kge/predict.h"

namespace {

constexpr std::string_view kUsage = R"(
Prints a graph model's best answers to a query as a table, leaving out the facts that are known.
A query is a triple of names with _ (or ?) for the answer, and perhaps ^ (or *) for anything.

Usage:   kge-predict [options] MODEL SUBJECT RELATION OBJECT
         kge-predict [options] --queries=FILE MODEL
Example: kge-predict final.safetensors aspirin treats _
         kge-predict --top=3 --candidates=drugs.txt final.safetensors _ treats headache
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    kge::PredictOptions options;
    DeviceOptions device;
    options.Register(tool.options());
    device.RegisterChoice(tool.options());
    const std::vector<std::string> words = tool.Parse(1, 4);
    options.Finish(tool.options(), words.size() > 1);
    kge::Predict(words[0], std::span(words).subspan(1), options, device);
  });
}
