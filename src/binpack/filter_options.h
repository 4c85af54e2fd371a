#pragma once

#include <array>
#include <optional>

namespace hone {
class OptionSet;
}

namespace hone::binpack {

enum class FilterPreset { kNone, kBullet, kNnuePytorch };
enum class PieceBalance { kOff, kSpline, kParabola };

// Which entries are trained on. FilterOptions::Register() describes each rule.
struct FilterRules {
  bool skip_placeholder_zeros = false;
  int early_fen_skipping = -1;
  int random_fen_skipping = 0;
  bool filtered = false;
  bool skip_special_moves = false;
  int max_score = -1;
  bool wld_filtered = false;
  int simple_eval_skipping = -1;
  int soft_early_fen_skipping = -1;
  std::array<double, 4> ply_x = {0, 6, 10, 18};
  std::array<double, 4> ply_y = {0.1, 0.15, 0.25, 0.75};
  PieceBalance piece_balance = PieceBalance::kOff;
  std::array<double, 5> pc_y = {0, 0.4, 1, 1, 0.75};
};

// A preset, and the rules that override it.
struct FilterOptions {
  void Register(OptionSet& options);

  // Refuses options that would not act.
  FilterRules Rules() const;

  FilterPreset preset = FilterPreset::kBullet;
  std::optional<bool> skip_placeholder_zeros;
  std::optional<int> early_fen_skipping;
  std::optional<int> random_fen_skipping;
  std::optional<bool> filtered;
  std::optional<bool> skip_special_moves;
  std::optional<int> max_score;
  std::optional<bool> wld_filtered;
  std::optional<int> simple_eval_skipping;
  std::optional<int> soft_early_fen_skipping;
  std::array<double, 4> ply_x = FilterRules().ply_x;
  std::array<double, 4> ply_y = FilterRules().ply_y;
  std::optional<PieceBalance> piece_balance;
  std::array<double, 5> pc_y = FilterRules().pc_y;
};

}  // namespace hone::binpack
