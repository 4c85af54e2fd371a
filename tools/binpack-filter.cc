#include "base/tool.h"
#include "binpack/file_filter.h"

namespace {

constexpr std::string_view kUsage =
    R"(Apply the filters of training ahead of time, remove duplicate positions, or rescue the good chunks
of a damaged binpack. A dropped entry stays in its chain, with the score 32002 that trainers skip,
wherever that is smaller than breaking the chain. Train on OUT with --filter=none. IN may have any
format of binpack-convert but PGN, and OUT has the same.

Usage:  binpack-filter [options] IN OUT
 e.g.:  binpack-filter --filter=nnue-pytorch --remove-duplicates all.binpack filtered.binpack
        binpack-filter --salvage damaged.binpack rescued.binpack
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    bool overwrite = false;
    tool.options().Add("overwrite", &overwrite, "Replace OUT if it exists");
    binpack::FileFilterOptions options;
    options.Register(tool.options());
    const std::vector<std::string> files = tool.Parse(2, 2);
    options.Check(tool.options());

    Output output = OpenDataOutput(files[1], {files.data(), 1}, overwrite);
    const auto summary = binpack::FilterFile(files[0], options, tool.seed(), output);
    output.Commit();
    if (options.salvage) Log("lost {} of {} bytes", summary.lost_bytes, summary.input_bytes);
    Log("the filters {}", summary.verdicts.Describe());
    if (options.remove_duplicates) Log("removed {} duplicates", summary.duplicates);
    Log("wrote {} entries, and {} marked as skipped, to {}: {} bytes from {}",
        summary.verdicts.of[binpack::kKept] - summary.duplicates, summary.marked, output.name(),
        output.offset(), summary.input_bytes);
  });
}
