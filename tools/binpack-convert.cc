#include "base/tool.h"
#include "binpack/convert.h"

namespace {

constexpr std::string_view kUsage =
    R"(Convert chess positions between .binpack, .plain, .bin, .bulletformat, bullet's text (.txt) and
.viriformat, or from .pgn with evaluations. The order is kept, and every move is checked.

Usage:  binpack-convert [options] IN OUT
 e.g.:  binpack-convert games.binpack games.bulletformat
        binpack-convert --to=plain games.binpack.zst - | less
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    binpack::ConvertOptions options;
    options.Register(tool.options());
    bool overwrite = false;
    tool.options().Add("overwrite", &overwrite, "Replace OUT if it exists");
    const std::vector<std::string> files = tool.Parse(2, 2);

    const binpack::Format target = options.Target(files[1]);
    Output output = OpenDataOutput(files[1], {files.data(), 1}, overwrite);
    const binpack::ConvertSummary summary = binpack::Convert(files[0], target, options, output);
    output.Commit();
    Log("wrote {} entries in {} bytes to {}", summary.written, output.offset(), output.name());
  });
}
