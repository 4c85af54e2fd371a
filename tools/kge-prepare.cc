#include "base/tool.h"
#include "io/output.h"
#include "kge/graph_file.h"
#include "kge/prepare.h"

namespace {

constexpr std::string_view kUsage = R"(
Checks a knowledge graph, splits it unless it comes split, and packs it into one file. Prints its
sizes, duplicates, leaks between splits and unseen entities as `key value` lines.

IN is a folder of train, valid and test files (of names, or LibKGE's or OpenKE's ids), or files of
TSV, CSV or N-Triples. Several files keep the splits that their names tell, or else are pooled.

Usage:   kge-prepare [options] IN... GRAPH-OUT
Example: kge-prepare --columns=sop facts.csv facts.graph
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    kge::GraphSources sources;
    kge::GraphOptions reading;
    bool overwrite = false;
    OptionSet& options = tool.options();
    options.Add("splits", &sources.splits, "The split of each file, such as train,valid,test");
    options.Add("pool", &sources.pool, "Pool the splits that the triples came in, and split anew");
    options.Add("overwrite", &overwrite, "Replace GRAPH-OUT if it exists and is a prepared graph");
    reading.Register(options);
    sources.names = tool.Parse(2, Tool::kAny);
    if (sources.pool) options.Refuse({"splits"}, "with --pool");
    const std::string out = sources.names.back();
    sources.names.pop_back();

    Output output = OpenDataOutput(out, sources.names, overwrite);
    kge::CheckMayHoldGraph(out);
    const kge::PreparedGraph prepared = kge::PrepareGraph(sources, reading, tool.seed());
    kge::WritePreparedGraph(prepared.graph, output);
    // The report must not follow the graph down a pipe.
    const bool shares_stdout = out == "-" || out == "/dev/stdout" || Trim(out).starts_with('|');
    for (const auto& [key, value] : kge::DescribeGraph(prepared)) {
      shares_stdout ? Log("{} {}", key, value) : Report(key, value);
    }
  });
}
