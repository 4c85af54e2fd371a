#include "base/tool.h"
#include "policy/export.h"

namespace {

constexpr std::string_view kUsage = R"(
Writes a policy network as an ONNX graph for batches of N positions. Its input is `planes`
[N,109,8,8]; its outputs are `policy` [N,4672], `value` [N,1] and `search_value` [N,1].
docs/policy.md describes them.

Usage:   policy-export [options] MODEL OUT
Example: policy-export final.safetensors final.onnx
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    using enum policy::ExportFormat;
    policy::ExportFormat format = kOnnx;
    bool overwrite = false;
    tool.options().AddChoice("format", &format, {{"onnx", kOnnx}, {"lc0", kLc0}},
                             "lc0 is ONNX too, with Leela Chess Zero's 112 planes and 1858 moves");
    tool.options().Add("overwrite", &overwrite, "Replace OUT if it exists");
    const std::vector<std::string> files = tool.Parse(2, 2);
    Output output = OpenDataOutput(files[1], std::span(files).first(1), overwrite);
    policy::Export(ReadModel(files[0]), format, output);
    output.Commit();
    Log("Wrote {}", output.name());
  });
}
