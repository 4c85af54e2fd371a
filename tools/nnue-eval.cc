#include "base/tool.h"
#include "nnue/engine_scores.h"
#include "nnue/net_reader.h"

namespace {

constexpr std::string_view kUsage = R"(
Reads one FEN a line and prints the integer score that an engine computes with this net, from the
side of the mover. NET is a Stockfish file, a bullet file with the options of its architecture, or
a model. FENS and OUT are standard input and output unless given.

Usage:   nnue-eval [options] NET [FENS [OUT]]
Example: echo '8/8/1k6/8/8/8/5Q2/6K1 b - - 0 1' | nnue-eval first.nnue
         nnue-eval --config=egs/nnue/conf/simple-768.conf quantised.bin openings.epd scores.txt
)";

}  // namespace

int main(int argc, char** argv) {
  using namespace hone;
  return RunTool(argc, argv, kUsage, [](Tool& tool) {
    nnue::ScoreOptions scoring;
    scoring.Register(tool.options());
    nnue::NetReader reader(tool.options(), nnue::NetReader::Accepts::kModelsToo);
    std::vector<std::string> files = tool.Parse(1, 3);
    files.resize(3, "-");
    if (files[0] == "-" && files[1] == "-") FailUsage("NET and FENS are both standard input");
    if (files[2] == "-") tool.options().Refuse({"overwrite"}, "without an output file");
    CheckNotAnInput(files[2], std::span(files).first(2));
    const nnue::EngineEvaluator evaluator(reader.Read(files[0]));
    if (!evaluator.has_terms()) tool.options().Refuse({"terms"}, "on a bullet-style net");
    Log("Evaluated {} positions", nnue::ScoreFens(evaluator, files[1], files[2], scoring));
  });
}
