#include "chess/openings.h"

#include <cstdlib>

#include "base/line_fault.h"
#include "base/log.h"
#include "base/text.h"
#include "chess/moves.h"
#include "chess/position_list.h"
#include "io/input.h"

namespace hone::chess {
namespace {

constexpr int kMostAttempts = 1000;

// Nothing for a blank line or a comment.
std::optional<Fen> ParseBookLine(std::string_view text, const std::string& file, uint64_t line,
                                 uint64_t offset) {
  try {
    if (text.starts_with('[')) Fail("expected one FEN or EPD a line, found PGN: {}", Excerpt(text));
    if (const auto fault = FaultOfLine(text)) Fail("{}", *fault);
    if (IsBlankOrComment(text)) return std::nullopt;
    return ParseFen(text);
  } catch (const Error& error) {
    Fail("{}, line {} (offset {}): {}", file, line, offset, error.what());
  }
}

}  // namespace

void OpeningOptions::Register(OptionSet& options) {
  options.Add("book", &book,
              "File of start positions, one FEN or EPD a line; by default the initial position");
  options.Add("random-plies", &random_plies, 0, 200,
              "Random moves played from there; they are not recorded");
  options.Add("max-opening-score", &max_score, 0, 1e6,
              "Draw another opening if the engine gives either side more centipawns; 0 keeps all");
}

std::deque<Fen> ReadOpeningBook(const std::string& name, Random random, size_t most) {
  Input input(name);
  std::deque<Fen> book;
  uint64_t positions = 0;
  std::string line;
  for (uint64_t number = 1, offset = 0; input.ReadLine(line); ++number, offset = input.offset()) {
    const std::optional<Fen> fen = ParseBookLine(Trim(line), input.name(), number, offset);
    if (!fen) continue;
    // An inside-out shuffle, of which only the first `most` places are kept.
    const uint64_t place = random.Below(++positions);
    if (book.size() < most) {
      book.push_back(*fen);
      std::swap(book[place], book.back());
    } else if (place < most) {
      book[place] = *fen;
    }
  }
  if (book.empty()) Fail("{}: expected one FEN or EPD a line, found no position", input.name());
  return book;
}

Openings::Openings(const OpeningOptions& options, uint64_t seed)
    : options_(options),
      random_(seed, "openings"),
      book_(options.book.empty() ? std::deque<Fen>{{Position::Start()}}
                                 : ReadOpeningBook(options.book, Random(seed, "book"))) {
  if (!options.book.empty()) Log("using {} positions of {}", book_.size(), options.book);
}

Game Openings::Draw(uint64_t number, UciEngine& judge, const SearchLimits& limits) const {
  Random random = random_.Fork(number);
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    Game game(book_[attempt == 0 ? number % book_.size() : random.Below(book_.size())]);
    for (int ply = 0; ply < options_.random_plies && !game.FindEnding(); ++ply) {
      const std::vector<Move> moves = LegalMoves(game.position());
      game.Play(moves[random.Below(moves.size())]);
    }
    if (game.FindEnding()) continue;
    if (options_.max_score == 0) return game;
    const UciScore score = judge.Search(game, limits).score.value_or(UciScore());
    if (std::abs(score.Centipawns()) <= options_.max_score) return game;
  }
  Fail("{} openings in a row were finished games or lopsided; see --book and --max-opening-score",
       kMostAttempts);
}

}  // namespace hone::chess
