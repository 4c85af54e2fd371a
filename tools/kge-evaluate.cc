#include "base/tool.h"
#include "compute/device_options.h"
#include "kge/evaluation.h"
#include "kge/named_model.h"

namespace {

constexpr std::string_view kUsage = R"(
Ranks the true answers of a split among all candidates, and prints the filtered `mrr`, `mean-rank`
and `hits@n`: over all queries, then for each query type (sp_ predicts objects, _po subjects).
Without GRAPH it takes the graph that the model carries. Scores are always computed in fp32.

Usage:   kge-evaluate [options] MODEL [GRAPH]
Example: kge-evaluate --split=valid --by-relation model.safetensors triples.tsv
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    kge::EvaluationOptions options;
    kge::GraphOptions reading;
    DeviceOptions device_options;
    options.Register(tool.options());
    reading.RegisterReading(tool.options());
    device_options.RegisterChoice(tool.options());
    const std::vector<std::string> files = tool.Parse(1, 2);
    options.Check();
    if (files.size() == 1) {
      OptionSet unused;
      reading.RegisterReading(unused);
      for (const auto& option : unused.all()) tool.options().Refuse({option.name}, "without GRAPH");
    }

    kge::NamedModel named = kge::NamedModel::Read(files[0]);
    kge::GraphToRank input = {std::move(named.graph), {}};
    input.ranked = input.graph[options.split];
    if (files.size() == 2)
      input = kge::LoadGraphToRank(files[1], reading, named.model, options.split);
    const std::unique_ptr<Device> device = OpenDevice(device_options);
    const Parameters parameters = named.MoveWeightsTo(*device);
    kge::ReportRanking(*device, named.net, parameters, input, options);
  });
}
