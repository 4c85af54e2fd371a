#include "base/tool.h"
#include "kaldi/example_tools.h"

namespace {

constexpr std::string_view kUsage =
    R"(Copy and check Kaldi's examples, plain or discriminative, dealing them to one or more tables. It
stands in for nnet3-copy-egs and nnet3-discriminative-copy-egs.

Usage:  egs-copy [options] RSPECIFIER WSPECIFIER...
 e.g.:  egs-copy ark:degs.1.ark ark,t:- | less
        egs-copy --random --srand=1 ark:all.egs.gz ark:1.egs ark:2.egs
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    kaldi::CopyOptions options;
    options.Register(tool.options());
    const std::vector<std::string> tables = tool.Parse(2, Tool::kAny);
    kaldi::CopyExamples(tables[0], {tables.begin() + 1, tables.end()}, options, tool.seed());
  });
}
