#include "base/tool.h"
#include "chess/notation.h"
#include "commentary/annotator.h"
#include "compute/device_options.h"
#include "io/input.h"

namespace {

constexpr std::string_view kUsage = R"(
Adds a commentary model's comment to every move of some games. Tags, variations, glyphs and comments
stay, and a game that cannot be read is copied. With --moves it prints one comment instead.

Usage:   commentary-generate [options] MODEL PGN-IN PGN-OUT
         commentary-generate [options] [--fen=FEN] --moves=MOVES MODEL
Example: commentary-generate final.safetensors games.pgn annotated.pgn
         commentary-generate --moves='e4 e5 Nf3' final.safetensors
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    commentary::AnnotatorOptions annotation;
    DeviceOptions device_options;
    std::string fen(chess::kStartFen);
    std::string moves;
    bool overwrite = false;
    OptionSet& options = tool.options();
    options.Add("moves", &moves, "Moves in SAN or UCI, of which the last gets a comment");
    options.Add("fen", &fen, "The position before --moves");
    options.Add("overwrite", &overwrite, "Replace PGN-OUT if it exists");
    tool.PeekOptions();
    const bool one_move = options.Given("moves") || options.Given("fen");
    annotation.Register(options);
    device_options.Register(options);
    const std::vector<std::string> files = one_move ? tool.Parse(1, 1) : tool.Parse(3, 3);
    if (annotation.sampling.top_p == 0) options.Refuse({"temperature"}, "with --top-p=0");

    if (one_move) {
      options.Refuse({"overwrite", "batch-size", "variations"}, "with --moves");
      annotation.batch_size = 1;
      const auto device = OpenDevice(device_options);
      commentary::Annotator annotator(*device, ReadModel(files[0]), annotation, tool.seed());
      return fmt::print("{}\n", annotator.Comment(fen, moves));
    }
    Output output = OpenDataOutput(files[2], std::span(files).first(2), overwrite);
    const auto device = OpenDevice(device_options);
    commentary::Annotator annotator(*device, ReadModel(files[0]), annotation, tool.seed());
    Input input(files[1]);
    input.Decompress();
    const commentary::Annotated counts = annotator.Annotate(input, output);
    output.Commit();
    Log("Wrote {} games with {} new comments to {}; {} of the games could only be copied",
        counts.games, counts.comments, output.name(), counts.copied_games);
  });
}
