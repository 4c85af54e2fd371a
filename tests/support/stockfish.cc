#include "support/stockfish.h"

#include "base/error.h"
#include "base/text.h"
#include "chess/notation.h"
#include "support/random_games.h"

namespace hone::testing {
namespace {

constexpr double kUnitsPerPawn = 361;

std::string RunStockfish(const TempDir& folder, const std::string& commands) {
  WriteFile(folder / "stockfish-commands", commands);
  const Outcome outcome = Shell(folder, "stockfish <stockfish-commands");
  if (outcome.status != 0) Fail("Stockfish ended with status {}:\n{}", outcome.status, outcome.out);
  return outcome.out;
}

}  // namespace

void ExportStockfishNet(const TempDir& folder, const std::string& name) {
  RunStockfish(folder, "export_net " + name + "\n");
}

std::vector<std::string> StockfishEvaluations(const TempDir& folder, const std::string& net,
                                              const std::vector<std::string>& fens) {
  std::string commands = "setoption name EvalFile value " + net + "\n";
  for (const std::string& fen : fens) commands += "position fen " + fen + "\neval\n";
  const std::string printed = RunStockfish(folder, commands);
  std::vector<std::string> evaluations;
  for (const std::string_view line : Split(printed, "\n")) {
    if (line.starts_with("NNUE evaluation")) evaluations.emplace_back(Split(line).at(2));
  }
  return evaluations;
}

::testing::AssertionResult StockfishAgrees(const TempDir& folder, const std::string& net,
                                           const std::vector<std::string>& fens) {
  WriteFile(folder / "stockfish-fens", Join(fens, "\n"));
  const std::string predicted =
      ShellOk(folder, "nnue-eval " + ShellQuote(net) + " stockfish-fens").out;
  const std::vector<std::string_view> scores = Split(predicted, "\n");
  const std::vector<std::string> printed = StockfishEvaluations(folder, net, fens);
  if (fens.empty() || printed.size() != fens.size() || scores.size() != fens.size()) {
    return ::testing::AssertionFailure() << fens.size() << " positions gave " << printed.size()
                                         << " evaluations and " << scores.size() << " scores";
  }
  for (size_t i = 0; i < fens.size(); ++i) {
    const int sign = chess::ParseFen(fens[i]).position.side_to_move() == chess::kWhite ? 1 : -1;
    const int score = sign * std::stoi(std::string(scores[i]));
    if (const std::string pawns = fmt::format("{:+.2f}", score / kUnitsPerPawn);
        pawns != printed[i]) {
      return ::testing::AssertionFailure()
             << fens[i] << ": Stockfish prints " << printed[i] << ", nnue-eval predicts " << pawns;
    }
  }
  return ::testing::AssertionSuccess();
}

std::vector<std::string> RandomFens(size_t count, uint64_t seed) {
  constexpr size_t kPliesApart = 7;
  Random random(seed, "fens");
  std::vector<std::string> fens;
  while (fens.size() < count) {
    const Game game = RandomGame(random);
    for (size_t ply = 1; ply < game.size() && fens.size() < count; ply += kPliesApart) {
      if (!game[ply].position.InCheck()) fens.push_back(chess::ToFen(game[ply].position));
    }
  }
  return fens;
}

}  // namespace hone::testing
