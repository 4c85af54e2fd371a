#pragma once

#include <array>
#include <optional>

namespace hone {
class OptionSet;
}

namespace hone::binpack {

enum class FilterPreset { kNone, kBullet, kNnuePytorch };
enum class PieceBalance { kOff, kSpline, kParabola };

// Which entries are trained on: a preset, and rules that override it where they have a value.
struct FilterOptions {
  void Register(OptionSet& options);

  // A copy in which every rule has a value. Refuses options that would not act.
  FilterOptions Resolved() const;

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
  std::array<std::optional<double>, 4> ply_x;
  std::array<std::optional<double>, 4> ply_y;
  std::optional<PieceBalance> piece_balance;
  std::array<std::optional<double>, 5> pc_y;
};

}  // namespace hone::binpack
