#include "base/tool.h"
#include "kge/training.h"

namespace {

constexpr std::string_view kUsage = R"(
Trains knowledge-graph embeddings by scoring each query against all candidates. GRAPH is a prepared
graph, a folder of train, valid and test files, or one file of triples, which is split here. The
model that validates best is written, with the names. The same command resumes a stopped run.

Usage:   kge-train-kvsall [options] GRAPH MODEL-OUT
         kge-train-kvsall --forward-only [--initial-model=MODEL] [options] GRAPH
Example: kge-train-kvsall --queries=sp_,_po,s_o:0.5 triples.tsv model.safetensors
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    kge::GraphTrainer trainer(tool.options());
    const std::vector<std::string> files = tool.Parse(1, 2);
    if (trainer.forward_only()) {
      if (files.size() == 2) FailUsage("--forward-only writes no model, so it takes GRAPH alone");
      return trainer.ReportLoss(files[0], tool.seed());
    }
    if (files.size() == 1) FailUsage("expected GRAPH and MODEL-OUT, found one argument");
    trainer.Train(files[0], files[1], tool.seed());
  });
}
