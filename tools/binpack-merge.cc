#include "base/tool.h"
#include "binpack/merge.h"

namespace {

constexpr std::string_view kUsage =
    R"(Interleave binpacks by chunk, so that all of them end together and every entry appears once.
--weights sets each input's share of the output's bytes instead, and repeats inputs as needed.
Only the framing of chunks is checked; binpack-info checks what they hold.

Usage:  binpack-merge [options] IN... OUT
 e.g.:  binpack-merge a.binpack b.binpack.gz 'zstd -dc c.binpack.zst |' all.binpack
        binpack-merge --weights=3:1 new.binpack old.binpack mix.binpack
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    binpack::MergeOptions options;
    options.Register(tool.options());
    bool overwrite = false;
    tool.options().Add("overwrite", &overwrite, "Replace OUT if it exists");
    std::vector<std::string> inputs = tool.Parse(2, Tool::kAny);
    const std::string output_name = inputs.back();
    inputs.pop_back();

    Output output = OpenDataOutput(output_name, inputs, overwrite);
    const auto merged = binpack::Merge(inputs, options, tool.seed(), output);
    output.Commit();
    const std::string unit = tool.options().Values().at("weight-unit");
    for (size_t i = 0; i < inputs.size(); ++i) {
      Log("{}: {:.2f}% of the output's {}, {} bytes in {:.2f} passes", inputs[i],
          100 * merged[i].share, unit, merged[i].bytes, merged[i].passes);
    }
    Log("wrote {} bytes to {}", output.offset(), output.name());
  });
}
