#include "base/tool.h"
#include "kaldi/example_tools.h"

namespace {

constexpr std::string_view kUsage =
    R"(Merge Kaldi's examples of the same shape, plain or discriminative, into minibatches. It stands in for
nnet3-merge-egs and nnet3-discriminative-merge-egs, but keeps what is left over.

Usage:  egs-merge [options] RSPECIFIER WSPECIFIER
 e.g.:  egs-merge --minibatch-size=64 ark:degs.1.ark ark:merged.degs
        egs-merge --minibatch-size=300=32,16/150=64,32 --compress ark:train.egs ark:merged.egs
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    kaldi::MergeOptions options;
    options.Register(tool.options());
    const std::vector<std::string> tables = tool.Parse(2, 2);
    kaldi::MergeExamples(tables[0], tables[1], options);
  });
}
