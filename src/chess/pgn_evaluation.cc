#include <cmath>

#include "base/parse_number.h"
#include "chess/pgn.h"

namespace hone::chess {
namespace {

// Such as -0.42, or a mate: #-3, -M3.
std::optional<double> ParseScore(std::string_view text) {
  const size_t mate = text.find_first_of("#M");
  if (mate == std::string_view::npos) {
    const std::optional<double> pawns = ParseNumber<double>(text);
    return pawns && std::isfinite(*pawns) ? pawns : std::nullopt;
  }
  const std::optional<int> moves = ParseNumber<int>(text.substr(mate + 1));
  if (mate > 1 || moves.value_or(0) == 0) return std::nullopt;
  return text[0] == '-' || *moves < 0 ? -INFINITY : INFINITY;
}

}  // namespace

std::optional<double> FindEvaluation(std::string_view comment, Color mover) {
  for (const std::string_view key : {"[%eval ", " wv="}) {
    const size_t at = comment.find(key);
    if (at == std::string_view::npos) continue;
    const std::string_view text = comment.substr(at + key.size());
    const std::optional<double> pawns = ParseScore(text.substr(0, text.find_first_of("], ")));
    return pawns && mover == kBlack ? -*pawns : pawns;
  }
  // A point or a mate tells a score from a fraction in prose.
  const std::string_view score = comment.substr(0, comment.find('/'));
  if (score.size() == comment.size() || score.find_first_of(".M") == std::string_view::npos) {
    return std::nullopt;
  }
  return ParseScore(score);
}

}  // namespace hone::chess
