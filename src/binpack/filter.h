// Decides which entries are trained on, by the rules of nnue-pytorch and of bullet's example.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "base/random.h"
#include "binpack/entry.h"
#include "binpack/filter_options.h"

namespace hone::binpack {

// What becomes of an entry: the first rule that drops it, in this order, or kKept.
enum Verdict : uint8_t {
  kSkipped,
  kPlaceholderZero,
  kEarlyPly,
  kRandomSkip,
  kCaptureOrCheck,
  kSpecialMove,
  kLargeScore,
  kUnlikelyResult,
  kLevelMaterial,
  kSoftEarlyPly,
  kCommonPieceCount,
  kKept,
};

// The option behind a rule, or "score 32002".
const char* RuleName(Verdict rule);

struct VerdictCounts {
  VerdictCounts& operator+=(const VerdictCounts& other);
  uint64_t Total() const;
  // Such as "kept 85.3% of 434921 entries; dropped: score 32002 2.35%, --filtered 12.3%".
  std::string Describe() const;

  // Of all entries, with the unexplained drops shared out like the others.
  double Share(Verdict verdict) const;

  std::array<uint64_t, kKept + 1> of{};
  uint64_t unexplained = 0;  // Dropped, by a rule that nobody asked for.
};

// How many entries have each number of pieces.
using PieceHistogram = std::array<double, chess::kMaxPieces + 1>;

class Filter {
 public:
  // All that is carried from one entry to the next. It starts afresh with each game.
  struct GameState {
    Random draws;
    int last_score = 0;
  };

  // Piece counts are balanced against `pieces`, a sample of what passes the other rules.
  explicit Filter(const FilterRules& rules, const PieceHistogram& pieces = {});
  // The rules with which to take that sample.
  static FilterRules Unbalanced(FilterRules rules) {
    rules.random_fen_skipping = 0;  // It would only add noise.
    return rules;
  }

  // Branches only on the rules, never on the entry, whose fate cannot be predicted.
  [[gnu::always_inline]] Verdict Judge(const Entry& entry, GameState& game) const {
    const unsigned fired = RulesOfTheGame(entry, game);
    return Conclude(entry, fired, has_random_rules_ ? Draw(game) : 0);
  }

  // Whether the draw and the piece count alone rule out most entries, so that IfKept() is faster.
  bool thins_early() const { return thins_early_; }

  // Calls keep() for the very entries that Judge() keeps, but does not find out why the others go.
  // Needs thins_early().
  template <typename Keep>
  [[gnu::always_inline]] void IfKept(const Entry& entry, GameState& game, Keep&& keep) const {
    const unsigned fired = RulesOfTheGame(entry, game);
    const float draw = Draw(game);
    if (draw >= most_kept_by_pieces_[entry.position.PieceCount()]) [[likely]]
      return;
    if (Conclude(entry, fired, draw) == kKept) keep();
  }

  // The chance of a result given the score, in Stockfish's model of wins, losses and draws.
  float ResultProbability(int score, int ply, int result) const {
    const ResultModel& model = result_models_[std::min(ply, kLastModelledPly)];
    const float lead =
        model.steps_per_unit *
        static_cast<float>(std::clamp(score, -kLargestModelledScore, kLargestModelledScore));
    const float win = sigmoid_[static_cast<int>(model.level_step + lead)];
    const float loss = sigmoid_[static_cast<int>(model.level_step - lead)];
    const std::array<float, 3> chances = {loss, 1 - win - loss, win};
    return chances[result + 1];
  }

 private:
  static constexpr int kLastModelledPly = 240;
  static constexpr int kLargestModelledScore = 4160;  // 20 pawns.

  // Maps a score to a place in `sigmoid_`, for one ply.
  struct ResultModel {
    float level_step;
    float steps_per_unit;
  };

  static constexpr unsigned Fires(Verdict rule, bool condition) {
    return static_cast<unsigned>(condition) << rule;
  }

  [[gnu::always_inline]] static int MaterialLead(const chess::Position& position) {
    const auto lead = [&](chess::PieceType type) {
      return chess::PopCount(position.Pieces(type) & position.ours()) -
             chess::PopCount(position.Pieces(type) & position.theirs());
    };
    return 208 * lead(chess::kPawn) + 781 * lead(chess::kKnight) + 825 * lead(chess::kBishop) +
           1276 * lead(chess::kRook) + 2538 * lead(chess::kQueen);
  }

  // The rules that must see every entry of a game.
  [[gnu::always_inline]] unsigned RulesOfTheGame(const Entry& entry, GameState& game) const {
    unsigned fired = Fires(kSkipped, entry.score == kSkippedScore);
    if (rules_.skip_placeholder_zeros) {
      fired |= Fires(kPlaceholderZero, entry.score == 0) &
               Fires(kPlaceholderZero, entry.result != 0) &
               Fires(kPlaceholderZero, std::abs(game.last_score) > 100);
      game.last_score += (entry.score - game.last_score) & -static_cast<int>(fired == 0);
    }
    return fired;
  }

  [[gnu::always_inline]] static float Draw(GameState& game) {
    return static_cast<float>(static_cast<int>(game.draws.Next() >> 40)) * 0x1p-24F;
  }

  [[gnu::always_inline]] Verdict Conclude(const Entry& entry, unsigned fired, float draw) const {
    const chess::Position& position = entry.position;
    fired |= 1U << kKept | Fires(kEarlyPly, entry.ply <= rules_.early_fen_skipping) |
             Fires(kSpecialMove, entry.move.kind != chess::MoveKind::kOrdinary) *
                 rules_.skip_special_moves |
             Fires(kLargeScore, std::abs(entry.score) > rules_.max_score);
    if (rules_.filtered) {
      // "No move" ends on a1, which would look like a capture of what stands there.
      fired |= Fires(kCaptureOrCheck, position.InCheck()) |
               (Fires(kCaptureOrCheck, position.LandsOnEnemy(entry.move)) &
                Fires(kCaptureOrCheck, entry.move.from != entry.move.to));
    }
    if (rules_.simple_eval_skipping > 0) {
      fired |=
          Fires(kLevelMaterial, std::abs(MaterialLead(position)) < rules_.simple_eval_skipping);
    }
    if (has_random_rules_) fired |= RandomRules(entry, draw);
    return static_cast<Verdict>(__builtin_ctz(fired));
  }

  // One draw serves all the random rules: each narrows the range in which the entry survives.
  [[gnu::always_inline]] unsigned RandomRules(const Entry& entry, float draw) const {
    float keep = keep_at_random_;
    unsigned fired = Fires(kRandomSkip, draw >= keep);
    if (rules_.wld_filtered) keep *= ResultProbability(entry.score, entry.ply, entry.result);
    fired |= Fires(kUnlikelyResult, draw >= keep);
    keep *= keep_by_ply_[std::min(entry.ply, first_whole_ply_)];
    fired |= Fires(kSoftEarlyPly, draw >= keep);
    keep *= keep_by_pieces_[entry.position.PieceCount()];
    return fired | Fires(kCommonPieceCount, draw >= keep);
  }

  void TabulateResultModel();

  FilterRules rules_;
  bool has_random_rules_;
  float keep_at_random_;
  int first_whole_ply_;
  std::vector<float> keep_by_ply_;
  std::array<float, chess::kMaxPieces + 1> keep_by_pieces_;
  std::array<float, chess::kMaxPieces + 1> most_kept_by_pieces_;  // Whatever the other rules say.
  bool thins_early_;
  std::array<ResultModel, kLastModelledPly + 1> result_models_{};
  std::vector<float> sigmoid_;
};

}  // namespace hone::binpack
