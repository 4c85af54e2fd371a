#include "kge/triple_table.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "kge/columns.h"
#include "kge/row_reader.h"

namespace hone::kge {
namespace {

constexpr std::string_view kSlotNames[] = {"a subject", "a relation", "an object"};
constexpr std::string_view kMissingValues[] = {
    "NA",  "N/A", "n/a", "NaN",  "nan",   "NULL",   "null",    "None",
    "\\N", "-",   "?",   "#N/A", "#REF!", "#NAME?", "#VALUE!", "#DIV/0!"};
// In a shorter table it is no surprise that a row shares no name with the others.
constexpr size_t kRowsToJudgeBy = 10;

size_t FilledWidth(std::span<const std::string_view> fields) {
  size_t width = fields.size();
  while (width > 0 && fields[width - 1].empty()) --width;
  return width;
}

bool MayMarkMissingValue(std::string_view name) {
  constexpr size_t kLongest = std::ranges::max(kMissingValues, {}, &std::string_view::size).size();
  return name.size() <= kLongest && std::ranges::count(kMissingValues, name) > 0;
}

// Whether TableReader::CheckNewName could find fault with it.
bool IsOdd(std::string_view name) {
  return name.empty() || MayMarkMissingValue(name) || name.find('\n') != std::string_view::npos;
}

class TableReader {
 public:
  TableReader(LineReader& lines, const GraphOptions& options, Vocabulary& names)
      : lines_(lines),
        rows_(lines, options, std::size(kSlots)),
        options_(options),
        names_(names),
        known_entities_(names.entities.size()),
        known_relations_(names.relations.size()),
        collected_(names, Spellings::kJoined) {}

  std::vector<Triple> Read() {
    if (!rows_.Next()) return {};
    ChooseColumns();
    if (!columns_.has_header) AddRow();
    while (rows_.Next()) {
      if (!RepeatsHeader()) AddRow();
    }
    triples_ = collected_.Take();
    if (triples_.empty()) return {};
    if (!columns_.is_stated) CheckOrder();
    if (!options_.header) CheckFirstTriple();
    return std::move(triples_);
  }

 private:
  void ChooseColumns() {
    const std::vector<std::string_view>& fields = rows_.fields();
    columns_ = Columns::Choose(fields, options_, rows_.Place());
    if (columns_.has_header) header_.assign(fields.begin(), fields.begin() + FilledWidth(fields));
    if (!columns_.is_stated) {
      if (header_.size() > fewest_) {
        Fail("{}: expected 3 columns, found {}; choose subject, relation and object with --columns",
             rows_.Place(), Excerpt(rows_.text()));
      }
      return;
    }
    fewest_ = std::max(FilledWidth(fields), std::ranges::max(columns_.of_slot) + 1);
    most_ = columns_.has_header ? fewest_ : std::max(fewest_, fields.size());
    if (!options_.columns.empty()) return;
    Log("{}: took {} for a header", rows_.Place(), Excerpt(rows_.text()));
    if (fewest_ > std::size(kSlots)) {
      Warn("{}: reading only columns {}, {} and {}, so every row counts as a true fact",
           rows_.Place(), Excerpt(Heading(kSubject)), Excerpt(Heading(kRelation)),
           Excerpt(Heading(kObject)));
    }
  }

  std::string_view Heading(Slot slot) const { return header_[columns_.of_slot[slot]]; }

  // Files that were joined repeat their header.
  bool RepeatsHeader() {
    const std::span<const std::string_view> fields = rows_.fields();
    if (!columns_.has_header || !std::ranges::equal(fields.first(FilledWidth(fields)), header_)) {
      return false;
    }
    Warn("{}: passed over a repeat of the header", rows_.Place());
    return true;
  }

  // Tabs before a row are white space. Other empty fields there may be missing names, unless the
  // first row has them too, as when a spreadsheet starts in column B.
  void DropMargin(std::vector<std::string_view>& fields) {
    size_t margin = 0;
    while (FilledWidth(fields) - margin > most_ && fields[margin].empty()) ++margin;
    if (collected_.size() == 0) first_margin_ = margin;
    if (rows_.delimiter() != '\t' && margin != first_margin_) return;
    fields.erase(fields.begin(), fields.begin() + margin);
  }

  void AddRow() {
    std::vector<std::string_view>& fields = rows_.fields();
    if (!columns_.is_stated) DropMargin(fields);
    if (fields.size() < fewest_ || FilledWidth(fields) > most_) FailOnWidth();
    if (rows_.text().starts_with("# ")) {
      Fail("{}: {} may be a comment or a triple; remove it, or put the name in quotes",
           rows_.Place(), Excerpt(rows_.text()));
    }
    if (collected_.size() == 0) first_triple_ = {rows_.line_number(), std::string(rows_.text())};
    if (columns_.has_header && !options_.header && options_.columns.empty() &&
        fields[columns_.of_slot[kRelation]] == Heading(kRelation)) {
      Fail(
          "{}: the first row looks like a header, but {} is a relation here; give --header=true or "
          "--header=false",
          rows_.Place(), Excerpt(Heading(kRelation)));
    }
    std::array<std::string_view, 3> triple;
    for (const Slot slot : kSlots) triple[slot] = fields[columns_.of_slot[slot]];
    const bool is_odd = std::ranges::any_of(triple, IsOdd);
    if (is_odd) collected_.Flush();
    collected_.Add(triple);
    if (!is_odd) return;
    for (const Slot slot : kSlots) {
      const int32_t next_id = names_[slot].size();
      if (names_[slot].Add(triple[slot], Spellings::kJoined) == next_id) {
        CheckNewName(slot, names_[slot][next_id]);
      }
    }
  }

  std::string TitleHint() const {
    if (columns_.has_header || collected_.size() > 1) return "";
    return "; --skip-lines passes over a title";
  }

  [[noreturn]] void FailOnWidth() {
    const bool too_many = rows_.fields().size() >= fewest_;
    Fail("{}: expected {} fields between {}, found {} in {}{}{}", rows_.Place(), fewest_,
         rows_.DelimiterName(), too_many ? FilledWidth(rows_.fields()) : rows_.fields().size(),
         Excerpt(rows_.text()),
         too_many ? "; put quotes around a name that holds the separator, or choose three columns "
                    "with --columns"
                  : "",
         TitleHint());
  }

  void CheckNewName(Slot slot, const std::string& name) const {
    if (name.empty()) {
      Fail("{}: expected {} in column {}, found nothing in {}{}", rows_.Place(), kSlotNames[slot],
           columns_.of_slot[slot] + 1, Excerpt(rows_.text()), TitleHint());
    }
    if (name.find('\n') != std::string::npos && std::ranges::count(name, rows_.delimiter()) >= 2) {
      Fail(
          "{}: the quoted name {} seems to hold several rows; --quotes=false reads quotes as part "
          "of the names",
          rows_.Place(), Excerpt(name));
    }
    if (MayMarkMissingValue(name)) {
      Warn("{}: took {} for the name of {}, though it may mark a missing value", rows_.Place(),
           Excerpt(name), kSlotNames[slot]);
    }
  }

  void CheckOrder() const {
    if (known_entities_ == 0) {
      const std::optional<std::string> order = LikelierOrder(triples_, names_);
      if (!order) return;
      Fail(
          "{}: the columns look swapped, with the relation in the {} one; give --columns={} if so, "
          "and --columns=spo if they are subject, relation, object",
          lines_.name(), *order == "sop" ? "last" : "first", *order);
    }
    const size_t misplaced = std::ranges::count_if(triples_, [&](const Triple& triple) {
      const int32_t entity = names_.entities.Find(names_.relations[triple.relation]);
      return triple.relation >= known_relations_ && entity != kNoId && entity < known_entities_;
    });
    if (2 * misplaced > triples_.size()) {
      Fail(
          "{}: the columns look swapped, since its relations are known as entities; give all files "
          "of a graph one order, and state it with --columns",
          lines_.name());
    }
  }

  // A header of unusual words shows in that none of its names occurs again.
  void CheckFirstTriple() const {
    std::vector<int64_t> entity_uses(names_.entities.size());
    std::vector<int64_t> relation_uses(names_.relations.size());
    for (const Triple& triple : triples_) {
      ++entity_uses[triple.subject];
      ++relation_uses[triple.relation];
      ++entity_uses[triple.object];
    }
    const auto stands_alone = [&](const Triple& triple) {
      return std::min(triple.subject, triple.object) >= known_entities_ &&
             triple.relation >= known_relations_ && relation_uses[triple.relation] == 1 &&
             entity_uses[triple.subject] == 1 && entity_uses[triple.object] == 1;
    };
    if (triples_.size() == 1 || !stands_alone(triples_[0])) return;
    const bool is_the_only_one = std::ranges::count_if(triples_, stands_alone) == 1;
    const auto headings = std::ranges::count_if(kSlots, [&](Slot slot) {
      return SlotOfHeading(names_[slot][triples_[0][slot]]).has_value();
    });
    const std::string finding =
        fmt::format("{}: no name of {} occurs again, so it may be a header",
                    lines_.Place(first_triple_.first), Excerpt(first_triple_.second));
    if (!columns_.has_header &&
        (headings >= 2 || (is_the_only_one && triples_.size() >= kRowsToJudgeBy))) {
      Fail("{}; give --header=true if it is, and --header=false if it is a triple", finding);
    }
    if (is_the_only_one) Warn("{}; it was read as a triple", finding);
  }

  LineReader& lines_;
  RowReader rows_;
  const GraphOptions& options_;
  Vocabulary& names_;
  // Ids below these come from earlier files or a model.
  const int32_t known_entities_;
  const int32_t known_relations_;
  Columns columns_;
  std::vector<std::string> header_;
  // The fields that a row must have, and may fill.
  size_t fewest_ = std::size(kSlots);
  size_t most_ = std::size(kSlots);
  size_t first_margin_ = 0;
  std::pair<int64_t, std::string> first_triple_;
  TripleCollector collected_;
  // Once all rows are read.
  std::vector<Triple> triples_;
};

}  // namespace

std::vector<Triple> ReadTripleTable(LineReader& lines, const GraphOptions& options,
                                    Vocabulary& names) {
  return TableReader(lines, options, names).Read();
}

}  // namespace hone::kge
