#include "base/tool.h"
#include "nnet/model_summary.h"

namespace {

constexpr std::string_view kUsage = R"(
Checks a model file of any kind, and prints its kind, its number of parameters, its architecture
and the statistics of each tensor as `key value` lines.

Usage:   model-info [options] MODEL
Example: model-info final.safetensors
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    for (const auto& [key, value] : SummarizeModel(tool.Parse(1, 1)[0])) Report(key, value);
  });
}
