#include "kge/name_cells.h"

#include <charconv>
#include <utility>

#include "base/log.h"
#include "base/options.h"

namespace hone::kge {
namespace {

bool ReadsAsFormula(std::string_view name) {
  // Apostrophes are looked through, so that the guard can be undone.
  name.remove_prefix(std::min(name.find_first_not_of('\''), name.size()));
  if (name.size() < 2 || name.find_first_of("=+-@") != 0) return false;
  double number = 0;
  const bool has_sign = name[0] == '+' || name[0] == '-';
  return !has_sign || std::from_chars(name.begin() + 1, name.end(), number).ptr != name.end();
}

}  // namespace

void NameCells::Register(OptionSet& options) {
  options.Add("guard-formulas", &guard_formulas_,
              "Put an apostrophe before names that a spreadsheet would run, such as =A1");
}

std::string NameCells::operator()(std::string_view name) {
  constexpr std::string_view kEscaped = "\\\t\n\r";
  constexpr std::string_view kEscapes = "\\tnr";
  const bool quoted = name.starts_with('"');
  std::string cell = quoted ? "\"" : guard_formulas_ && ReadsAsFormula(name) ? "'" : "";
  for (const char letter : name) {
    if (const size_t escape = kEscaped.find(letter); escape != std::string_view::npos) {
      cell += {'\\', kEscapes[escape]};
    } else if (static_cast<unsigned char>(letter) < ' ' || letter == '\x7f') {
      cell += fmt::format("\\x{:02x}", static_cast<int>(letter));
    } else {
      cell.append(quoted && letter == '"' ? 2 : 1, letter);
    }
  }
  if (quoted) cell += '"';
  if (!quoted && cell != name && !std::exchange(warned_, true)) {
    Warn("Some names are escaped to keep them text, such as {}", cell);
  }
  return cell;
}

}  // namespace hone::kge
