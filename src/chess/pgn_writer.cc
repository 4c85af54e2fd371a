#include <utility>

#include "base/format.h"
#include "chess/moves.h"
#include "chess/pgn.h"
#include "chess/san.h"

namespace hone::chess {
namespace {

constexpr size_t kColumns = 80;

class MovetextWriter {
 public:
  // Lines break between words, so a comment is kept as it is.
  void AddWord(std::string_view word) {
    if (text_.size() > line_start_ && !text_.ends_with('(')) {
      const bool fits = text_.size() - line_start_ + word.size() < kColumns;
      text_ += fits ? ' ' : '\n';
      if (!fits) line_start_ = text_.size();
    }
    text_ += word;
  }

  void AddComment(std::string comment) {
    // PGN has no way to write a closing brace.
    std::erase(comment, '}');
    // Readers pass over a line that begins so.
    for (size_t at = 0; (at = comment.find("\n%", at)) != std::string::npos;)
      comment.insert(++at, 1, ' ');
    if (!comment.empty()) AddWord('{' + comment + '}');
  }

  // `ply` counts from White's first move in a game of chess.
  void AddLine(const PgnLine& moves, Position position, int ply) {
    bool interrupted = true;
    for (const PgnMove& move : moves) {
      AddComment(move.comment_before);
      const bool white = ply % 2 == 0;
      const std::string san = ToSan(position, move.move);
      AddWord(white || interrupted ? fmt::format("{}{} {}", ply / 2 + 1, white ? "." : "...", san)
                                   : san);
      for (const uint8_t nag : move.nags) AddWord(fmt::format("${}", nag));
      AddComment(move.comment);
      for (const PgnLine& variation : move.variations) {
        AddWord("(");
        AddLine(variation, position, ply);
        text_ += ')';
      }
      interrupted = !move.comment.empty() || !move.variations.empty();
      position = AfterMoveOrPass(position, move.move);
      ++ply;
    }
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  size_t line_start_ = 0;
};

std::string TagLine(const PgnTag& tag) {
  std::string line = '[' + tag.name + " \"";
  for (const char letter : tag.value) {
    if (letter == '"' || letter == '\\') line += '\\';
    line += letter;
  }
  return line + "\"]\n";
}

std::string TagSection(const std::vector<PgnTag>& tags) {
  std::string text;
  for (const PgnTag& tag : tags) text += TagLine(tag);
  return text.empty() ? text : text + '\n';
}

}  // namespace

std::string ToPgn(const PgnText& game) { return TagSection(game.tags) + game.movetext + "\n\n"; }

std::string ToPgn(const PgnGame& game) {
  constexpr std::string_view kResults[] = {"0-1", "1/2-1/2", "1-0"};
  MovetextWriter writer;
  writer.AddComment(game.comment);
  writer.AddLine(game.moves, game.start.position,
                 2 * (game.start.full_move - 1) + game.start.position.side_to_move());
  writer.AddWord(game.result ? kResults[*game.result + 1] : "*");
  return TagSection(game.tags) + writer.text() + "\n\n";
}

}  // namespace hone::chess
