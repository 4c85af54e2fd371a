#include "base/tool.h"
#include "tasks/model_file.h"

namespace {

constexpr std::string_view kUsage = R"(
Checks a model file of any kind, and prints its kind, its number of parameters, its architecture
and the statistics of each tensor as `key value` lines. It reads Kaldi's nnet3 files too.

Usage:   model-info [options] MODEL
Example: model-info final.safetensors
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    for (const auto& [key, value] : SummarizeAnyModel(tool.Parse(1, 1)[0])) Report(key, value);
  });
}
