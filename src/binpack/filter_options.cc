#include "binpack/filter_options.h"

#include <algorithm>

#include "base/options.h"
#include "binpack/format.h"

namespace hone::binpack {
namespace {

FilterRules PresetRules(FilterPreset preset) {
  switch (preset) {
    case FilterPreset::kBullet:
      return {.early_fen_skipping = 15,
              .filtered = true,
              .skip_special_moves = true,
              .max_score = 10000};
    case FilterPreset::kNnuePytorch:
      return {.skip_placeholder_zeros = true,
              .filtered = true,
              .wld_filtered = true,
              .soft_early_fen_skipping = 20,
              .piece_balance = PieceBalance::kSpline};
    case FilterPreset::kNone:
      break;
  }
  return {};
}

}  // namespace

void FilterOptions::Register(OptionSet& options) {
  options.Section("Filters");
  options.AddChoice("filter", &preset,
                    {{"bullet", FilterPreset::kBullet},
                     {"nnue-pytorch", FilterPreset::kNnuePytorch},
                     {"none", FilterPreset::kNone}},
                    "The preset for the rules below, each of which is off unless its help names "
                    "the preset. Entries scored 32002 are always dropped");
  options.Add(
      "skip-placeholder-zeros", &skip_placeholder_zeros,
      "In a decided game, drop a score of 0 that follows one beyond 100 (nnue-pytorch: true)");
  options.Add("early-fen-skipping", &early_fen_skipping, -1, kMaxStemPly,
              "Drop plies up to and including this one; -1 is off (bullet: 15)");
  options.Add("random-fen-skipping", &random_fen_skipping, 0, 10000,
              "Drop this many entries at random for each one kept");
  options.Add("filtered", &filtered,
              "Drop entries in check or whose move lands on an enemy piece (bullet and "
              "nnue-pytorch: true)");
  options.Add("skip-special-moves", &skip_special_moves,
              "Drop castling, promotions and en passant (bullet: true)");
  options.Add("max-score", &max_score, -1, 32768,
              "Drop scores of a greater magnitude; -1 is off (bullet: 10000)");
  options.Add("wld-filtered", &wld_filtered,
              "Keep an entry with the probability that its score gives to the game's result "
              "(nnue-pytorch: true)");
  options.Add("simple-eval-skipping", &simple_eval_skipping, -1, 100000,
              "Drop entries where the lead in material is below this, a pawn being 208; -1 is off");
  options.Add("soft-early-fen-skipping", &soft_early_fen_skipping, -1, kMaxStemPly,
              "Thin out the plies before this one; -1 is off (nnue-pytorch: 20)");
  for (size_t i = 0; i < ply_x.size(); ++i) {
    options.Add(
        fmt::format("ply-x{}", i + 1), &ply_x[i], 0, kMaxStemPly,
        fmt::format("The ply of point {} on the curve of --soft-early-fen-skipping", i + 1));
    options.Add(fmt::format("ply-y{}", i + 1), &ply_y[i], 0, 1, "The share kept at that ply");
  }
  options.AddChoice<std::optional<PieceBalance>>(
      "piece-count-balancing", &piece_balance,
      {{"off", PieceBalance::kOff},
       {"spline", PieceBalance::kSpline},
       {"parabola", PieceBalance::kParabola}},
      "Thin out common piece counts towards this shape (nnue-pytorch: spline)");
  for (size_t i = 0; i < pc_y.size(); ++i) {
    options.Add(fmt::format("pc-y{}", i), &pc_y[i],
                fmt::format("The height of that spline at {} pieces", 8 * i));
  }
}

FilterRules FilterOptions::Rules() const {
  FilterRules rules = PresetRules(preset);
  const auto apply = [](const auto& option, auto& rule) { rule = option.value_or(rule); };
  apply(skip_placeholder_zeros, rules.skip_placeholder_zeros);
  apply(early_fen_skipping, rules.early_fen_skipping);
  apply(random_fen_skipping, rules.random_fen_skipping);
  apply(filtered, rules.filtered);
  apply(skip_special_moves, rules.skip_special_moves);
  apply(max_score, rules.max_score);
  apply(wld_filtered, rules.wld_filtered);
  apply(simple_eval_skipping, rules.simple_eval_skipping);
  apply(soft_early_fen_skipping, rules.soft_early_fen_skipping);
  apply(piece_balance, rules.piece_balance);

  if (rules.soft_early_fen_skipping <= 0 && (ply_x != rules.ply_x || ply_y != rules.ply_y)) {
    FailUsage("--ply-x1 to --ply-y4 have no effect without --soft-early-fen-skipping");
  }
  if (rules.piece_balance != PieceBalance::kSpline && pc_y != rules.pc_y) {
    FailUsage("--pc-y0 to --pc-y4 have no effect without --piece-count-balancing=spline");
  }
  if (!std::ranges::is_sorted(ply_x)) FailUsage("--ply-x1 to --ply-x4 must not decrease");
  if (std::ranges::max(pc_y) <= 0) FailUsage("one of --pc-y0 to --pc-y4 must be positive");
  rules.ply_x = ply_x;
  rules.ply_y = ply_y;
  rules.pc_y = pc_y;
  return rules;
}

}  // namespace hone::binpack
