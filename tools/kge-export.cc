#include "base/tool.h"
#include "kge/export.h"

namespace {

constexpr std::string_view kUsage = R"(
Writes the vectors of a graph model's entities or relations with their names: as TSV, as a NumPy
array with a list of names beside it, or as a Kaldi archive.

Usage:   kge-export [options] MODEL OUT
Example: kge-export final.safetensors entities.tsv
         kge-export --table=relations final.safetensors relations.npy
         kge-export final.safetensors ark,scp:entities.ark,entities.scp
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    kge::ExportOptions options;
    options.Register(tool.options());
    const std::vector<std::string> files = tool.Parse(2, 2);
    options.Finish(tool.options(), files[1]);
    kge::ExportVectors(files[0], files[1], options);
  });
}
