#include "base/tool.h"
#include "games/convert.h"

namespace {

constexpr std::string_view kUsage = R"(
Writes games as chunks, to train policy networks on. Prints `games` and `positions` (with those held
out) and `skipped`, and logs why each skipped game could not be used.

IN is PGN, lc0's version 6 records or chunks, plain or compressed by gzip or zstd, or a folder or a
tar archive of such files.

Usage:   games-convert [options] IN... OUT-DIR
Example: games-convert --min-elo=2200 --validation-fraction=0.02 lichess.pgn.zst chunks
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    games::ConvertOptions options;
    options.Register(tool.options());
    std::vector<std::string> inputs = tool.Parse(2, Tool::kAny);
    const std::string folder = inputs.back();
    inputs.pop_back();

    const auto [training, validation, skipped] = games::ConvertGames(inputs, folder, options);
    Report("games", training.games + validation.games);
    Report("positions", training.positions + validation.positions);
    Report("skipped", skipped);
    Report("validation-games", validation.games);
    Report("validation-positions", validation.positions);
    if (training.games == 0) {
      Fail("{}: expected games to train on, found none; nothing was written", Join(inputs, ", "));
    }
  });
}
