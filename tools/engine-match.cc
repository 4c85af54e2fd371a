#include "base/tool.h"
#include "chess/match.h"

namespace {

constexpr std::string_view kUsage =
    R"(Play a match between two UCI engines, or two settings of one, with each opening played with both
colours. Prints the engine's results, and its lead in Elo with a 95% interval, as `key value` lines.

Usage:  engine-match --engine=COMMAND [options]
 e.g.:  engine-match --engine=stockfish --nodes=1000 --uci-option=EvalFile=new.nnue \
          --opponent-option=EvalFile=old.nnue
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    chess::MatchOptions options;
    options.Register(tool.options());
    tool.Parse(0, 0);
    options.Check(tool.options());

    const chess::MatchScore score = chess::PlayMatch(options, tool.seed());
    Report("wins", score.games[2]);
    Report("draws", score.games[1]);
    Report("losses", score.games[0]);
    const chess::EloEstimate estimate = score.Elo();
    Report("elo", fmt::format("{:+.0f}", estimate.elo));
    Report("elo-low", fmt::format("{:+.0f}", estimate.low));
    Report("elo-high", fmt::format("{:+.0f}", estimate.high));
  });
}
