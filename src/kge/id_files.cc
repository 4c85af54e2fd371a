#include "kge/id_files.h"

#include <unordered_set>

#include "base/log.h"
#include "base/parse_number.h"
#include "base/text.h"

namespace hone::kge {
namespace {

int64_t ParseId(std::string_view text, const LineReader& lines) {
  const int64_t id = ParseNumber<int64_t>(text).value_or(-1);
  if (id < 0) {
    Fail("{}: expected a whole number of 0 or more, found {}", lines.Place(), Excerpt(text));
  }
  return id;
}

// OpenKE's files start with their number of rows.
std::optional<int64_t> StatedRows(LineReader& lines, const GraphFile& file, FileForm form) {
  if (form != FileForm::kOpenKe || !lines.NextFilled()) return file.rows;
  if (Split(lines.line()).size() == 1) return ParseId(Trim(lines.line()), lines);
  lines.PutBack();
  return std::nullopt;
}

void CheckRows(const LineReader& lines, std::optional<int64_t> stated, int64_t found,
               FileForm form) {
  if (!stated || *stated == found) return;
  Fail("{}: expected {} rows, as {} says, found {}", lines.name(), *stated,
       form == FileForm::kOpenKe ? "line 1" : "dataset.yaml", found);
}

}  // namespace

void IdFileReader::ReadNames(const GraphFile& file, FileForm form, Slot slot) {
  NameList& list = ListOf(slot);
  if (file.name == list.file) return;
  list = {file.name, {}};
  if (file.name.empty()) return;
  Input input(file.name);
  LineReader lines(input);
  const std::optional<int64_t> stated = StatedRows(lines, file, form);
  std::unordered_set<int32_t> named;
  const bool id_first = form == FileForm::kLibKge;
  while (lines.NextFilled()) {
    const std::string_view line = Trim(lines.line());
    const size_t gap = id_first ? line.find_first_of(" \t") : line.find_last_of(" \t");
    if (gap == std::string_view::npos) {
      Fail("{}: expected {}, found {}", lines.Place(),
           id_first ? "an id and a name" : "a name and an id", Excerpt(line));
    }
    std::string_view id = Trim(line.substr(0, gap));
    std::string_view name = Trim(line.substr(gap));
    if (!id_first) std::swap(id, name);
    const int32_t our_id = names_[slot].Add(name);
    if (!list.ids.emplace(ParseId(id, lines), our_id).second || !named.insert(our_id).second) {
      Fail("{}: the id or the name of {} stands twice", lines.Place(), Excerpt(line));
    }
  }
  CheckRows(lines, stated, std::ssize(list.ids), form);
}

int32_t IdFileReader::Translate(std::string_view text, Slot slot, const LineReader& lines) {
  const int64_t id = ParseId(text, lines);
  const NameList& list = ListOf(slot);
  if (list.file.empty()) return names_[slot].Add(std::to_string(id));
  const auto found = list.ids.find(id);
  if (found == list.ids.end()) {
    Fail("{}: expected an id that {} lists, found {} in {}", lines.Place(), list.file, id,
         Excerpt(lines.line()));
  }
  return found->second;
}

std::vector<Triple> IdFileReader::Read(LineReader& lines, const TripleFile& file) {
  ReadNames(file.entities, file.form, kSubject);
  ReadNames(file.relations, file.form, kRelation);
  if (file.entities.name.empty() || file.relations.name.empty()) {
    Warn("{}: a list of names is missing beside it, so ids serve as names", lines.name());
  }
  const bool is_open_ke = file.form == FileForm::kOpenKe;
  const std::array<Slot, 3> order = {kSubject, is_open_ke ? kObject : kRelation,
                                     is_open_ke ? kRelation : kObject};
  const std::optional<int64_t> stated = StatedRows(lines, file, file.form);
  std::vector<Triple> triples;
  while (lines.NextFilled()) {
    const std::vector<std::string_view> fields = Split(lines.line());
    // LibKGE's format allows further columns.
    if (fields.size() < order.size() || (is_open_ke && fields.size() > order.size())) {
      Fail("{}: expected three ids, found {}", lines.Place(), Excerpt(lines.line()));
    }
    Triple& triple = triples.emplace_back();
    for (size_t i = 0; i < order.size(); ++i) {
      triple[order[i]] = Translate(fields[i], order[i], lines);
    }
  }
  CheckRows(lines, stated, std::ssize(triples), file.form);
  return triples;
}

}  // namespace hone::kge
