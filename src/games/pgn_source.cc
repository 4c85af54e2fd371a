#include <cmath>

#include "base/format.h"
#include "base/parse_number.h"
#include "base/text.h"
#include "chess/pgn.h"
#include "games/data_options.h"
#include "games/game_builder.h"
#include "games/move_index.h"
#include "games/planes.h"

namespace hone::games {
namespace {

static_assert(chess::kMostPgnMoves <= kMostPlies);

class PgnSource : public GameSource {
 public:
  PgnSource(std::string name, std::vector<chess::PgnText> texts, const PgnOptions& options)
      : name_(std::move(name)), texts_(std::move(texts)), options_(options) {}

  bool AtEnd() override { return next_ == texts_.size(); }

  std::optional<Skip> Read(Game& game) override {
    const chess::PgnText& text = texts_[next_++];
    uint64_t line = text.first_line;
    std::optional<Skip> skip = CheckRatings(text);
    if (!skip) {
      if (auto problem = ParsePgn(text, chess::PgnDetail::kMainLine, parsed_)) {
        skip = {problem->kind, std::move(problem->detail)};
        line = problem->line;
      } else {
        skip = Convert(game);
      }
    }
    if (skip) skip->place = fmt::format("{}, line {}", name_, line);
    return skip;
  }

 private:
  std::optional<Skip> CheckRatings(const chess::PgnText& text) const {
    if (options_.min_elo == 0) return std::nullopt;
    for (const std::string_view tag : {"WhiteElo", "BlackElo"}) {
      const std::string_view rating = Trim(TagValue(text.tags, tag));
      if (ParseNumber<double>(rating).value_or(0) >= options_.min_elo) continue;
      return Skip{"below --min-elo",
                  fmt::format("{} is {}", tag, rating.empty() ? "missing" : Excerpt(rating))};
    }
    return std::nullopt;
  }

  std::optional<Skip> Convert(Game& game) const {
    if (parsed_.is_chess960) return Skip{"variant", "Chess960"};
    if (parsed_.start.position != chess::Position::Start()) return Skip{kNotFromTheStart};
    if (parsed_.moves.empty()) return Skip{"no moves"};
    if (!parsed_.result) return Skip{"no result"};
    game.Clear();
    game.result = *parsed_.result;
    History history;
    for (const chess::PgnMove& played : parsed_.moves) {
      if (played.move.IsNone()) return Skip{"null move"};
      const chess::Color mover = history.position().side_to_move();
      game.policy.push_back({MoveIndex(mover, played.move), 1});
      Ply& ply = game.plies.emplace_back(Ply{played.move, history.repeated()});
      ply.policy_end = game.policy.size();
      if (const std::optional<double> pawns = FindEvaluation(played.comment, mover)) {
        ply.search_value = std::tanh(*pawns / options_.eval_scale);
      }
      history.Play(played.move);
    }
    return std::nullopt;
  }

  std::string name_;
  std::vector<chess::PgnText> texts_;
  PgnOptions options_;
  size_t next_ = 0;
  chess::PgnGame parsed_;
};

}  // namespace

std::unique_ptr<GameSource> NewPgnSource(std::string name, std::vector<chess::PgnText> texts,
                                         const PgnOptions& options) {
  return std::make_unique<PgnSource>(std::move(name), std::move(texts), options);
}

}  // namespace hone::games
