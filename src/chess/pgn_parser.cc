#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/parse_number.h"
#include "base/text.h"
#include "chess/chess960.h"
#include "chess/moves.h"
#include "chess/pgn.h"
#include "chess/san.h"

namespace hone::chess {
namespace {

using Problem = std::optional<PgnProblem>;

constexpr std::pair<std::string_view, uint8_t> kGlyphs[] = {
    {"!", 1},    {"?", 2},   {"!!", 3},   {"??", 4}, {"!?", 5},  {"?!", 6},   {"=", 10},
    {"∞", 13},   {"+=", 14}, {"+/=", 14}, {"⩲", 14}, {"=+", 15}, {"=/+", 15}, {"⩱", 15},
    {"+/-", 16}, {"±", 16},  {"-/+", 17}, {"∓", 17}, {"+-", 18}, {"-+", 19},  {"N", 146}};

// What word processors make of a space and of three dots.
constexpr std::string_view kNoBreakSpace = "\u00a0";
constexpr std::string_view kEllipsis = "\u2026";

constexpr auto kEndsWord = [] {
  std::array<bool, 256> table{};
  std::fill_n(table.begin(), ' ' + 1, true);
  for (const char letter : std::string_view("{}();.,$!?*")) table[letter] = true;
  table[static_cast<uint8_t>(kNoBreakSpace[0])] = table[static_cast<uint8_t>(kEllipsis[0])] = true;
  return table;
}();

bool IsDigit(char letter) { return letter >= '0' && letter <= '9'; }

std::optional<int> ParseResult(std::string_view text) {
  if (text == "1-0") return 1;
  if (text == "0-1") return -1;
  if (text == "1/2-1/2") return 0;
  return std::nullopt;
}

void AddComment(std::string& comments, std::string_view comment) {
  comment = Trim(comment);
  if (!comments.empty() && !comment.empty()) comments += ' ';
  comments += comment;
}

class MovetextParser {
 public:
  MovetextParser(const PgnText& text, PgnDetail detail, PgnGame& game)
      : text_(text), detail_(detail), game_(game), rest_(text.movetext) {}

  Problem Parse(Chess960Rights rights) {
    Branch main = {game_.moves, game_.comment, {game_.start.position, rights}};
    ParseBranch(main, 0);
    return problem_;
  }

 private:
  struct Board {
    Position position;
    Chess960Rights rights;
  };

  struct Branch {
    PgnLine& moves;
    std::string& first_comment;
    Board board;
    Board before_last_move = {};
  };

  // Of the token just taken. It also ends the parsing.
  void Refuse(std::string_view kind, std::string detail) {
    if (!problem_) {
      const auto lines = std::count(text_.movetext.data(), token_, '\n');
      problem_ = {kind, std::move(detail), text_.movetext_line + lines};
    }
    rest_ = {};
  }

  std::string_view Take(size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  // From the second character on, while `goes_on` says so.
  std::string_view TakeWhile(auto goes_on) {
    return Take(std::find_if_not(rest_.begin() + 1, rest_.end(), goes_on) - rest_.begin());
  }

  std::string_view TakeComment() {
    const bool in_braces = Take(1) == "{";
    const std::string_view comment =
        Take(in_braces ? rest_.find('}') : rest_.find_first_of("\r\n"));
    if (Take(1).empty() && in_braces) Refuse("bad syntax", "a comment without its closing brace");
    return comment;
  }

  void ParseBranch(Branch& branch, int depth) {
    while (!rest_.empty()) {
      token_ = rest_.data();
      switch (const char letter = rest_[0]) {
        case '{':
        case ';':
          AddComment(branch.moves.empty() ? branch.first_comment : branch.moves.back().comment,
                     TakeComment());
          break;
        case '(':
          detail_ == PgnDetail::kMainLine ? SkipVariation() : ParseVariation(branch, depth + 1);
          break;
        case ')':
          if (depth > 0) return;
          Refuse("bad syntax", "a ')' outside any variation");
          break;
        case '!':
        case '?':
          AddGlyph(branch, TakeWhile([](char next) { return next == '!' || next == '?'; }));
          break;
        case '$':
          AddNag(branch, ParseNumber<uint8_t>(TakeWhile(IsDigit).substr(1)));
          break;
        default:
          if (static_cast<uint8_t>(letter) <= ' ' || letter == '.' || letter == ',' ||
              letter == '*') {
            rest_.remove_prefix(1);
          } else {
            ParseWord(branch, depth);
          }
      }
    }
  }

  void SkipVariation() {
    int depth = 0;
    do {
      if (rest_[0] == '{' || rest_[0] == ';') {
        TakeComment();
      } else {
        depth += static_cast<int>(rest_[0] == '(') - static_cast<int>(rest_[0] == ')');
        rest_.remove_prefix(1);
      }
    } while (depth > 0 && !rest_.empty());
    if (depth > 0) Refuse("bad syntax", "a variation without its ')'");
  }

  void ParseVariation(Branch& parent, int depth) {
    if (depth > kDeepestVariation) {
      return Refuse("too large", fmt::format("variations over {} deep", kDeepestVariation));
    }
    const char* const start = Take(1).data();
    PgnLine moves;
    std::string comment;
    Branch branch = {moves, comment, parent.moves.empty() ? parent.board : parent.before_last_move};
    ParseBranch(branch, depth);
    token_ = start;
    if (Take(1).empty()) return Refuse("bad syntax", "a variation without its ')'");
    if (moves.empty()) {
      return AddComment(parent.moves.empty() ? parent.first_comment : parent.moves.back().comment,
                        comment);
    }
    if (parent.moves.empty()) return Refuse("bad syntax", "a variation before any move");
    moves[0].comment_before = std::move(comment);
    parent.moves.back().variations.push_back(std::move(moves));
  }

  static void AddNag(Branch& branch, std::optional<uint8_t> nag) {
    if (nag && !branch.moves.empty()) branch.moves.back().nags.push_back(*nag);
  }

  static bool AddGlyph(Branch& branch, std::string_view text) {
    const auto* glyph = std::ranges::find(kGlyphs, text, [](auto& entry) { return entry.first; });
    if (glyph == std::end(kGlyphs)) return false;
    AddNag(branch, glyph->second);
    return true;
  }

  SanReading ReadMove(const Board& board, std::string_view word) const {
    const SanReading reading = ParseSan(board.position, word);
    if (!game_.is_chess960 || reading.move.kind != MoveKind::kCastling) return reading;
    const auto move = board.rights.Castling(board.position, SideOfCastling(reading.move));
    return move ? SanReading{SanReading::kLegal, *move} : reading;
  }

  void ParseWord(Branch& branch, int depth) {
    const std::string_view word =
        TakeWhile([](char letter) { return !kEndsWord[static_cast<uint8_t>(letter)]; });
    if (word[0] != '0' && std::ranges::all_of(word, IsDigit)) return;  // A move number.
    const SanReading reading = ReadMove(branch.board, word);
    if (reading.status == SanReading::kUnreadable) return ParseOtherWord(branch, word, depth);
    if (reading.status != SanReading::kLegal) {
      return Refuse(reading.status == SanReading::kIllegal ? "illegal move" : "ambiguous move",
                    fmt::format("{} in {}", word.substr(0, 10), ToFen(branch.board.position)));
    }
    if (++moves_ > kMostPgnMoves) {
      return Refuse("too large", fmt::format("over {} moves", kMostPgnMoves));
    }
    branch.moves.emplace_back().move = reading.move;
    branch.before_last_move = branch.board;
    if (game_.is_chess960) branch.board.rights.Update(branch.board.position, reading.move);
    branch.board.position = AfterMoveOrPass(branch.board.position, reading.move);
  }

  void ParseOtherWord(Branch& branch, std::string_view word, int depth) {
    const std::string_view from_word(word.data(), word.size() + rest_.size());
    // In UTF-8 and in Latin-1.
    for (const std::string_view draw : {"½-½", "\xbd-\xbd"}) {
      if (!from_word.starts_with(draw)) continue;
      rest_ = from_word.substr(draw.size());
      word = "1/2-1/2";
    }
    if (const std::optional<int> result = ParseResult(word)) {
      if (depth == 0 && !game_.result) game_.result = result;
      return;
    }
    for (const std::string_view filler : {kNoBreakSpace, kEllipsis, std::string_view("e.p.")}) {
      if (!from_word.starts_with(filler)) continue;
      rest_ = from_word.substr(filler.size());
      return;
    }
    if (AddGlyph(branch, word) || word == "+" || word == "#" || word == "0") return;
    // A file that was cut off in the middle of a move still has the moves before.
    if (rest_.empty() && !branch.moves.empty() && word.size() < 5) return;
    Refuse("bad syntax", fmt::format("expected a move, found {}", Excerpt(word)));
  }

  const PgnText& text_;
  PgnDetail detail_;
  PgnGame& game_;
  std::string_view rest_;
  const char* token_ = nullptr;
  int moves_ = 0;
  Problem problem_;
};

constexpr std::string_view kStandardNames[] = {"",       "standard",  "chess",
                                               "normal", "classical", "from position"};
constexpr std::string_view kChess960Names[] = {"chess960", "chess 960", "fischerandom",
                                               "fischerrandom", "fischer random"};

}  // namespace

std::string_view TagValue(const std::vector<PgnTag>& tags, std::string_view name) {
  const auto tag = std::ranges::find(tags, name, &PgnTag::name);
  return tag == tags.end() ? std::string_view() : tag->value;
}

std::optional<PgnProblem> ParsePgn(const PgnText& text, PgnDetail detail, PgnGame& game) {
  game.tags.clear();
  if (detail == PgnDetail::kEverything) game.tags = text.tags;
  game.comment.clear();
  game.moves.clear();
  game.result = ParseResult(Trim(TagValue(text.tags, "Result")));
  if (text.bytes > kMostPgnBytes || text.tags.size() > kMostPgnTags) {
    return PgnProblem{"too large",
                      fmt::format("over {} bytes or {} tags", kMostPgnBytes, kMostPgnTags),
                      text.first_line};
  }
  const std::string_view variant = Trim(TagValue(text.tags, "Variant"));
  const auto is_one_of = [&](auto& names) {
    return std::ranges::count(names, Lowercase(variant)) > 0;
  };
  if (!is_one_of(kStandardNames) && !is_one_of(kChess960Names)) {
    return PgnProblem{"variant", Excerpt(variant), text.first_line};
  }
  const std::string_view fen = TagValue(text.tags, "FEN");
  game.is_chess960 = !fen.empty() && is_one_of(kChess960Names);
  game.start = {Position::Start()};
  Chess960Rights rights;
  try {
    if (!fen.empty()) game.start = game.is_chess960 ? rights.ReadFen(fen) : ParseFen(fen);
  } catch (const Error& error) {
    return PgnProblem{"bad start", error.what(), text.first_line};
  }
  return MovetextParser(text, detail, game).Parse(rights);
}

}  // namespace hone::chess
