#include "base/tool.h"
#include "nnet/model_average.h"
#include "policy/refresh.h"
#include "tasks/model_file.h"

namespace {

constexpr std::string_view kUsage = R"(
Averages models of one architecture, reading them one after another. Checkpoints count as models,
so with one input this also takes the model out of a checkpoint. An average of nnet3 models has
the first one's format and settings, and its transitions and priors if it is an .mdl. Policy
networks need --refresh-data, so that batch norm fits the averaged weights.

Usage:   model-average [options] MODEL... OUT
Example: model-average --weights=1:1:2 1.safetensors 2.safetensors 3.safetensors mean.safetensors
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    std::vector<double> weights;
    std::optional<double> decay;
    bool overwrite = false;
    OptionSet& options = tool.options();
    options.Add("weights", &weights, "One weight a model, scaled to sum to 1; by default equal");
    options.Add("decay", &decay, 0, 1,
                "Moving average over the models, oldest first: the share of each newer one");
    options.Add("overwrite", &overwrite, "Replace OUT if it exists and is a model");
    policy::Refresher refresher(options);
    std::vector<std::string> files = tool.Parse(2, Tool::kAny);
    const std::string out = files.back();
    files.pop_back();
    if (decay) {
      options.Refuse({"weights"}, "with --decay");
      weights = DecayingWeights(files.size(), *decay);
    }
    if (weights.empty()) weights.assign(files.size(), 1);
    CheckNotAnInput(out, files);
    const auto output =
        overwrite ? OpenModelOutput(out) : std::make_unique<Output>(out, IfExists::kFail);
    Model average = AverageAnyModels(files, weights);
    refresher.Apply(average, files.size(), tool.seed());
    WriteAnyModel(average, *output);
    Log("Wrote the average of {} models to {}", files.size(), output->name());
  });
}
