#include <filesystem>
#include <memory>
#include <set>

#include "base/tool.h"
#include "binpack/split.h"

namespace {

constexpr std::string_view kUsage =
    R"(Split chess positions by game, so that no game has positions in two outputs: at random by
--fractions, or in order by --games or --positions, where the last output takes the rest. IN may
have any format of binpack-convert but PGN, and the outputs have the same.

Usage:  binpack-split [options] IN OUT OUT...
 e.g.:  binpack-split --fractions=99:1 all.binpack train.binpack validation.binpack
        binpack-split --positions=1000000 all.binpack first.binpack rest.binpack
)";

void RequireDistinct(std::span<const std::string> names) {
  std::set<std::filesystem::path> paths;
  for (const std::string& name : names) {
    if (name.starts_with('|') || name == "/dev/null") continue;
    std::error_code error;
    const auto path =
        std::filesystem::weakly_canonical(std::filesystem::absolute(name, error), error);
    if (!error && !paths.insert(path).second) hone::FailUsage("{} is given as two outputs", name);
  }
}

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    bool overwrite = false;
    tool.options().Add("overwrite", &overwrite, "Replace outputs that exist");
    binpack::SplitOptions options;
    options.Register(tool.options());
    const std::vector<std::string> files = tool.Parse(3, Tool::kAny);
    const auto names = std::span(files).subspan(1);
    options.Check(names.size());
    RequireDistinct(names);

    std::vector<std::unique_ptr<Output>> outputs;
    for (const std::string& name : names) {
      // NOLINTNEXTLINE(modernize-make-unique): an Output cannot be moved.
      outputs.emplace_back(new Output(OpenDataOutput(name, {files.data(), 1}, overwrite)));
    }
    const auto parts = binpack::SplitFile(files[0], options, tool.seed(), outputs);
    // A full disk then shows before any output has its name.
    for (const auto& output : outputs) output->Flush();
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i]->Commit();
      Log("wrote {} games with {} positions to {}", parts[i].games, parts[i].positions,
          outputs[i]->name());
    }
  });
}
