#include "base/tool.h"
#include "kaldi/example_tools.h"

namespace {

constexpr std::string_view kUsage =
    R"(Put Kaldi's examples, plain or discriminative, in random order. It stands in for nnet3-shuffle-egs
and nnet3-discriminative-shuffle-egs.

Usage:  egs-shuffle [options] RSPECIFIER WSPECIFIER
 e.g.:  egs-shuffle --srand=1 ark:train.egs ark:shuffled.egs
        egs-shuffle --buffer-size=1000 ark:degs.1.ark ark:- | egs-merge ark:- ark:merged.degs
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    kaldi::ShuffleOptions options;
    options.Register(tool.options());
    const std::vector<std::string> tables = tool.Parse(2, 2);
    kaldi::ShuffleExamples(tables[0], tables[1], options, tool.seed());
  });
}
