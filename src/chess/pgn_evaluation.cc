#include <algorithm>
#include <atomic>
#include <cmath>

#include "base/log.h"
#include "base/parse_number.h"
#include "base/text.h"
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

// 1,25 has either a decimal comma, or centipawns and a depth.
bool IsAmbiguous(std::string_view text) {
  const size_t comma = text.find(',');
  if (comma == std::string_view::npos || !ParseNumber<int>(text.substr(0, comma)) ||
      !ParseNumber<int>(text.substr(comma + 1, 1))) {
    return false;
  }
  static std::atomic<bool> warned = false;
  if (!warned.exchange(true)) {
    Warn("evaluations such as {} are left out; write them in pawns, with a decimal point",
         Excerpt(text.substr(0, text.find_first_not_of("+-,0123456789"))));
  }
  return true;
}

// Lines may have been wrapped around the score, and a depth may follow it, as in 0.42,20.
std::optional<double> ParseLeadingScore(std::string_view text) {
  // The last two bytes are a no-break space.
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n\xc2\xa0"), text.size()));
  const std::string_view score = text.substr(0, text.find_first_of("], \t\r\n"));
  if (score.find('.') == std::string_view::npos && IsAmbiguous(text)) return std::nullopt;
  return ParseScore(score);
}

}  // namespace

std::optional<double> FindEvaluation(std::string_view comment, Color mover) {
  for (const std::string_view key : {"[%eval", " wv=", "\nwv="}) {
    const size_t at = comment.find(key);
    if (at == std::string_view::npos) continue;
    const std::optional<double> pawns = ParseLeadingScore(comment.substr(at + key.size()));
    return pawns && mover == kBlack ? -*pawns : pawns;
  }
  // A point or a mate tells a score from a fraction in prose.
  const std::string_view score = comment.substr(0, comment.find('/'));
  if (score.size() == comment.size() || IsAmbiguous(score)) return std::nullopt;
  return score.find_first_of(".M") == std::string_view::npos ? std::nullopt : ParseScore(score);
}

}  // namespace hone::chess
