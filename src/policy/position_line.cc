#include "policy/position_line.h"

#include <algorithm>

#include "base/error.h"
#include "base/line_fault.h"
#include "base/text.h"
#include "chess/notation.h"
#include "chess/san.h"

namespace hone::policy {
namespace {

using Words = std::span<const std::string_view>;

constexpr std::string_view kDigits = "0123456789";
constexpr size_t kFewestFenFields = 4;
constexpr size_t kMostFenFields = 6;

bool Take(Words& words, std::string_view word) {
  if (words.empty() || words.front() != word) return false;
  words = words.subspan(1);
  return true;
}

bool IsNumber(std::string_view word) {
  return word.find_first_not_of(kDigits) == std::string_view::npos;
}

bool IsResult(std::string_view word) {
  return word == "1-0" || word == "0-1" || word == "1/2-1/2" || word == "*";
}

// Such as `bm e4; id "x";`.
bool AreEpdOperations(Words words) {
  return !words.empty() && words.front() != "moves" &&
         std::ranges::any_of(
             words, [](std::string_view word) { return word.find(';') != std::string_view::npos; });
}

chess::Position TakeStart(Words& words) {
  Take(words, "position");
  if (Take(words, "startpos")) return chess::Position::Start();
  const bool announced = Take(words, "fen");
  if (!announced && (words.empty() || words.front().find('/') == std::string_view::npos)) {
    return chess::Position::Start();
  }
  size_t fields = std::min(words.size(), kFewestFenFields);
  while (fields < std::min(words.size(), kMostFenFields) && IsNumber(words[fields])) ++fields;
  if (AreEpdOperations(words.subspan(fields))) fields = words.size();
  const std::string fen = Join({words.begin(), words.begin() + fields}, " ");
  words = words.subspan(fields);
  return chess::ParseFen(fen).position;
}

// "12.e4" and "12...e5" become the move, and "12." nothing.
std::string_view WithoutMoveNumber(std::string_view word) {
  const size_t dots = word.find_first_not_of(kDigits);
  if (dots == std::string_view::npos || word[dots] != '.') return word;
  return word.substr(std::min(word.size(), word.find_first_not_of('.', dots)));
}

chess::Move ParseMove(const chess::Position& position, std::string_view text) {
  if (const std::optional<chess::Move> move = chess::ParseUci(position, text)) return *move;
  const auto [status, move] = chess::ParseSan(position, text);
  if (status == chess::SanReading::kLegal && !move.IsNone()) return move;
  Fail("expected {} in UCI or SAN, found {} in the position {}",
       status == chess::SanReading::kAmbiguous ? "an unambiguous move" : "a legal move",
       Excerpt(text), chess::ToFen(position));
}

}  // namespace

games::History ParsePositionLine(std::string_view line) {
  if (const auto fault = FaultOfLine(line)) Fail("{}", *fault);
  const std::vector<std::string_view> all = Split(line, " \t\r\n");
  Words words = all;
  games::History game(TakeStart(words));
  Take(words, "moves");
  if (!words.empty() && IsResult(words.back())) words = words.first(words.size() - 1);
  for (const std::string_view word : words) {
    const std::string_view text =
        WithoutMoveNumber(word.substr(0, word.find_last_not_of("!?") + 1));
    if (!text.empty()) game.Play(ParseMove(game.position(), text));
  }
  return game;
}

}  // namespace hone::policy
