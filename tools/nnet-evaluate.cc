#include "base/tool.h"
#include "compute/device_options.h"
#include "nnet/transfer.h"
#include "tasks/kinds.h"

namespace {

constexpr std::string_view kUsage = R"(
Scores a model on every example of the data, and prints `loss`, `accuracy` if the model has one, and
`examples`. The options of the data and the loss depend on the model: name it after --help to see
them with its defaults.

Usage:   nnet-evaluate [options] MODEL DATA...
Example: nnet-evaluate final.safetensors validation.binpack
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    ModelArgument model(tool);
    int64_t batch_size = 0;
    tool.options().Add("batch-size", &batch_size, 1, 1e9, "Examples scored at once");
    tool.options().SetDefault("batch-size", model.kind().TrainerDefaults().at("batch-size"));
    model.kind().Register(tool.options(), ModelKind::Use::kEvaluation);
    DeviceOptions device_options;
    device_options.Register(tool.options());
    const std::vector<std::string> files = model.Parse(2);

    const std::unique_ptr<Device> device = OpenDevice(device_options);
    Parameters parameters = UploadWeights(*device, model.Take(), model.kind().layout());
    const Evaluation result = model.kind().Evaluate(
        {*device, parameters, {files.begin() + 1, files.end()}, batch_size, tool.seed()});
    const std::vector<std::string> keys = model.kind().EvaluationKeys();
    for (size_t i = 0; i < keys.size(); ++i) {
      Report(keys[i], fmt::format("{:.7g}", result.metrics.at(i)));
    }
    Report("examples", result.examples);
  });
}
