// One choice of rules, applied to each format as far as it has what they look at.
#pragma once

#include <string_view>

#include "binpack/filter.h"
#include "binpack/position_format.h"

namespace hone::binpack {

class FormatFilters {
 public:
  explicit FormatFilters(const FilterRules& rules, const PieceHistogram& pieces = {});

  const Filter& For(Format format) const { return format == Format::kBullet ? bare_ : whole_; }

 private:
  Filter whole_;
  Filter bare_;  // For positions without a move, a ply or a game.
};

// Without those that the format cannot support, which the second function names.
FilterRules RulesFor(Format format, FilterRules rules);
void LogUnsupportedRules(std::string_view file, Format format, const FilterRules& rules);

}  // namespace hone::binpack
