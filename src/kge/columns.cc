#include "kge/columns.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include "base/error.h"
#include "base/parse_number.h"
#include "base/text.h"

namespace hone::kge {
namespace {

using Row = std::span<const std::string_view>;

constexpr std::string_view kSlotLetters = "spo";
constexpr std::string_view kHeadings[] = {
    "s h subject subj sub head source src from start entity1 node1",
    "p r predicate pred relation rel relationship relationtype relationshiptype reltype edge "
    "edgetype metaedge type property label",
    "o t object obj tail target dst dest destination to end entity2 node2"};
constexpr std::string_view kHeadingEndings[] = {"", "id", "name", "label", "entity", "node", "uri"};

std::string LettersOf(std::string_view heading) {
  std::string letters = Lowercase(heading);
  std::erase_if(letters, [](unsigned char byte) { return byte < 0x80 && !std::isalnum(byte); });
  return letters;
}

std::array<std::vector<size_t>, 3> ColumnsByHeading(Row row) {
  std::array<std::vector<size_t>, 3> found;
  for (size_t column = 0; column < row.size(); ++column) {
    if (const auto slot = SlotOfHeading(row[column])) found[*slot].push_back(column);
  }
  return found;
}

void ParseOrder(const std::string& text, Columns& columns) {
  std::string order = Lowercase(text);
  std::ranges::replace(order, 'h', 's');
  std::ranges::replace(order, 'r', 'p');
  std::ranges::replace(order, 't', 'o');
  for (const Slot slot : kSlots) columns.of_slot[slot] = order.find(kSlotLetters[slot]);
  std::erase(order, '-');
  if (!std::ranges::is_permutation(order, kSlotLetters)) {
    FailUsage(
        "--columns: expected an order such as sop or -spo, or three numbers or header names such "
        "as 1,3,2, found {}",
        Excerpt(text));
  }
}

// A list names the columns of subject, relation and object, or else says what each column holds.
void ParseList(Row list, Row first_row, const std::string& place, Columns& columns) {
  const auto roles = ColumnsByHeading(list);
  const bool lists_roles =
      std::ranges::all_of(roles, [](const auto& at) { return at.size() == 1; });
  for (const Slot slot : kSlots) {
    // In `subject,object,relation` the words say which is which, whatever their order.
    const size_t position = lists_roles ? roles[slot][0] : static_cast<size_t>(slot);
    const std::string_view word = Trim(list[position]);
    const auto heading = std::ranges::find(first_row, Lowercase(word), Lowercase);
    if (const std::optional<size_t> number = ParseNumber<size_t>(word)) {
      if (number == 0) FailUsage("--columns: numbers count from 1, found {}", Excerpt(word));
      columns.of_slot[slot] = *number - 1;
    } else if (heading != first_row.end()) {
      columns.of_slot[slot] = heading - first_row.begin();
      columns.has_header = columns.has_header || !lists_roles;
    } else if (lists_roles) {
      columns.of_slot[slot] = position;
    } else {
      Fail("{}: expected a header with the column {} of --columns, found none", place,
           Excerpt(word));
    }
  }
  const auto [subject, relation, object] = columns.of_slot;
  if (lists_roles && roles[kObject][0] == 0 && roles[kSubject][0] == 2 &&
      std::ranges::count(first_row, Lowercase(Trim(list[0])), Lowercase) > 0) {
    Fail("{}: --columns may or may not mean to turn the triples round; give column numbers", place);
  }
  if (subject == relation || subject == object || relation == object) {
    FailUsage("--columns: expected three different columns");
  }
}

// The distinct names of each column, and how many of them two columns share.
class ColumnNames {
 public:
  ColumnNames(std::span<const Triple> triples, const Vocabulary& names) {
    std::vector<uint8_t> entity_in(names.entities.size());
    std::vector<bool> relation_used(names.relations.size());
    for (const Triple& triple : triples) {
      entity_in[triple.subject] |= 1 << kSubject;
      entity_in[triple.object] |= 1 << kObject;
      relation_used[triple.relation] = true;
    }
    for (int32_t id = 0; id < names.relations.size(); ++id) {
      if (!relation_used[id]) continue;
      const int32_t entity = names.entities.Find(names.relations[id]);
      if (entity == kNoId) {
        ++counts_[1 << kRelation];
      } else {
        entity_in[entity] |= 1 << kRelation;
      }
    }
    for (const uint8_t columns : entity_in) ++counts_[columns];
  }

  int64_t Shared(Slot first, Slot second) const {
    const int both = 1 << first | 1 << second;
    int64_t total = 0;
    for (int columns = 0; columns < std::ssize(counts_); ++columns) {
      if ((columns & both) == both) total += counts_[columns];
    }
    return total;
  }
  int64_t Distinct(Slot slot) const { return Shared(slot, slot); }

 private:
  // By the set of columns that a name stands in.
  std::array<int64_t, 8> counts_ = {};
};

}  // namespace

std::optional<Slot> SlotOfHeading(std::string_view heading) {
  const std::string letters = LettersOf(heading);
  for (const Slot slot : kSlots) {
    for (const std::string_view word : Split(kHeadings[slot])) {
      if (letters.starts_with(word) &&
          std::ranges::count(kHeadingEndings, letters.substr(word.size())) > 0) {
        return slot;
      }
    }
  }
  return std::nullopt;
}

Columns Columns::Choose(Row first_row, const GraphOptions& options, const std::string& place) {
  Columns columns;
  const auto headed = ColumnsByHeading(first_row);
  columns.has_header = std::ranges::none_of(headed, &std::vector<size_t>::empty);
  if (!options.columns.empty()) {
    const std::vector<std::string_view> list = Split(options.columns, ",");
    if (list.size() == std::size(kSlots)) {
      ParseList(list, first_row, place, columns);
    } else {
      ParseOrder(options.columns, columns);
    }
    columns.has_header = options.header.value_or(columns.has_header);
    columns.is_stated = true;
    return columns;
  }
  columns.is_stated = columns.has_header && options.header != false;
  columns.has_header = options.header.value_or(columns.has_header);
  for (const Slot slot : kSlots) {
    if (!columns.has_header || headed[slot].empty()) continue;
    if (headed[slot].size() > 1 && columns.is_stated) {
      Fail("{}: columns {} and {} may hold the same part of a triple; choose with --columns", place,
           Excerpt(first_row[headed[slot][0]]), Excerpt(first_row[headed[slot][1]]));
    }
    if (columns.is_stated) {
      columns.of_slot[slot] = headed[slot][0];
    } else if (std::ranges::count(headed[slot], columns.of_slot[slot]) == 0) {
      Fail("{}: column {} is not where subject, relation, object would have it; give --columns",
           place, Excerpt(first_row[headed[slot][0]]));
    }
  }
  return columns;
}

// Subjects and objects share names, and relations are few. Neither holds for every graph: some
// have more relations than entities, and in others no subject is an object.
std::optional<std::string> LikelierOrder(std::span<const Triple> triples, const Vocabulary& names) {
  const ColumnNames columns(triples, names);
  for (const auto& [suspect, other] : {std::pair(kObject, kSubject), {kSubject, kObject}}) {
    const auto [fewer, more] = std::minmax({columns.Distinct(kRelation), columns.Distinct(other)});
    const int64_t shared = columns.Shared(kRelation, other);
    const int64_t shared_as_read = columns.Shared(suspect, other);
    const bool middle_shares_names =
        shared >= 2 && 10 * shared >= more && shared > 2 * shared_as_read;
    const bool suspect_has_few_names =
        fewer >= 8 && fewer >= 4 * columns.Distinct(suspect) && shared >= shared_as_read;
    if (middle_shares_names || suspect_has_few_names) return suspect == kObject ? "sop" : "pso";
  }
  return std::nullopt;
}

}  // namespace hone::kge
