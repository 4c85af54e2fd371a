#include "base/tool.h"
#include "commentary/prepare.h"

namespace {

constexpr std::string_view kUsage = R"(
Turns the comments of annotated games, those in variations too, into examples for a commentary
model. It cleans them, holds out whole games, and makes a vocabulary. Prints `examples`, and how many
comments each rule dropped, as `key value` lines. An input may also be a commentary chunk, or a
folder of PGN files or of chunks, such as OUT-DIR.

Usage:   commentary-prepare [options] PGN... OUT-DIR
Example: commentary-prepare books.pgn studies.pgn.gz data
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    commentary::PrepareOptions options;
    options.Register(tool.options());
    const std::vector<std::string> files = tool.Parse(2, Tool::kAny);
    const commentary::Prepared counts = commentary::PrepareCommentary(
        {files.begin(), files.end() - 1}, files.back(), options, tool.seed());
    Report("games", counts.games);
    Report("skipped-games", counts.skipped_games);
    Report("main-line-only-games", counts.games_without_variations);
    for (size_t i = 0; i < counts.comments.size(); ++i) {
      Report(commentary::kVerdictKeys[i], counts.comments[i]);
    }
    Report("dropped-on-no-move", counts.comments_on_no_move);
    Report("validation-examples", counts.validation_examples);
    Report("vocabulary", counts.vocabulary);
  });
}
