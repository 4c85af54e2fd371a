#include "base/signals.h"
#include "base/tool.h"
#include "binpack/selfplay.h"

namespace {

constexpr std::string_view kUsage =
    R"(Have a UCI engine play itself from random openings, and write each game as one chain of a binpack.
--num-threads engines play at once. With --depth or --nodes, a seed gives the same file with any
number of them. After a signal or an engine's failure, OUT holds the games that were finished.

Usage:  binpack-selfplay --engine=COMMAND [options] OUT
 e.g.:  binpack-selfplay --engine=/usr/games/stockfish --depth=4 --positions=100000 games.binpack
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    bool overwrite = false;
    tool.options().Add("overwrite", &overwrite, "Replace OUT if it exists");
    binpack::SelfPlayOptions options;
    options.Register(tool.options());
    const std::string output_name = tool.Parse(1, 1).front();
    options.Check(tool.options());

    Output output = OpenDataOutput(output_name, options.InputNames(), overwrite);
    const binpack::SelfPlaySummary summary = binpack::SelfPlay(options, tool.seed(), output);
    output.Commit();
    Log("{}", summary.Describe());
    const std::string written = fmt::format("{} finished games with {} positions to {}",
                                            summary.games, summary.positions, output.name());
    if (summary.interruption) {
      Warn("ending early, but wrote {}", written);
      ThrowIfStopped();  // A signal to the whole job also kills engines, and is the cause.
      std::rethrow_exception(summary.interruption);
    }
    Log("wrote {}, {:.0f} positions a second", written, summary.positions / summary.seconds);
  });
}
