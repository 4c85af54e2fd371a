#include "binpack/format_filters.h"

#include <string>
#include <vector>

#include "base/log.h"
#include "base/text.h"

namespace hone::binpack {

FilterRules RulesFor(Format format, FilterRules rules) {
  if (format != Format::kBullet) return rules;
  const FilterRules off;
  rules.skip_placeholder_zeros = off.skip_placeholder_zeros;
  rules.early_fen_skipping = off.early_fen_skipping;
  rules.skip_special_moves = off.skip_special_moves;
  rules.wld_filtered = off.wld_filtered;
  rules.soft_early_fen_skipping = off.soft_early_fen_skipping;
  return rules;
}

FormatFilters::FormatFilters(const FilterRules& rules, const PieceHistogram& pieces)
    : whole_(rules, pieces), bare_(RulesFor(Format::kBullet, rules), pieces) {}

void LogUnsupportedRules(std::string_view file, Format format, const FilterRules& rules) {
  if (format != Format::kBullet) return;
  std::vector<std::string> names;
  if (rules.skip_placeholder_zeros) names.emplace_back("--skip-placeholder-zeros");
  if (rules.early_fen_skipping >= 0) names.emplace_back("--early-fen-skipping");
  if (rules.filtered) names.emplace_back("--filtered (for captures; it still drops checks)");
  if (rules.skip_special_moves) names.emplace_back("--skip-special-moves");
  if (rules.wld_filtered) names.emplace_back("--wld-filtered");
  if (rules.soft_early_fen_skipping > 0) names.emplace_back("--soft-early-fen-skipping");
  if (names.empty()) return;
  Log("{}: bulletformat has no moves or plies, so it cannot support these filters: {}", file,
      Join(names, ", "));
}

}  // namespace hone::binpack
