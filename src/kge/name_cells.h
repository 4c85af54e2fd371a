#pragma once

#include <string>
#include <string_view>

namespace hone {
class OptionSet;
}

namespace hone::kge {

// Turns names into cells of a TSV table, so that no name breaks a row or runs as a formula, and
// different names stay different.
class NameCells {
 public:
  void Register(OptionSet& options);

  // Backslashes and control characters become escapes such as \\ and \t, a name that starts with a
  // quote is quoted as in CSV, and one that a spreadsheet would run gets an apostrophe in front.
  std::string operator()(std::string_view name);

 private:
  bool guard_formulas_ = true;
  bool warned_ = false;
};

}  // namespace hone::kge
