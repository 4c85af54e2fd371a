#include "kge/query_reader.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "base/text.h"
#include "kge/columns.h"
#include "kge/row_reader.h"
#include "kge/spelling.h"

namespace hone::kge {
namespace {

constexpr size_t kMostSuggestions = 5;

// The fewest edits that turn `from` into a start of `to`.
size_t EditsToPrefix(std::string_view from, std::string_view to) {
  std::vector<size_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char letter : from) {
    size_t diagonal = costs[0]++;
    for (size_t i = 1; i < costs.size(); ++i) {
      const size_t replaced = diagonal + (letter != to[i - 1]);
      diagonal = costs[i];
      costs[i] = std::min({replaced, costs[i] + 1, costs[i - 1] + 1});
    }
  }
  return std::ranges::min(costs);
}

// Names that hold `name`, or start with it but for a slip or two; failing that, the first few.
std::string Suggest(std::string_view name, const NameTable& known) {
  const std::string wanted = LookalikeKey(name);
  const size_t most_slips = std::clamp<size_t>(wanted.size() / 2, 1, 3);
  std::vector<std::tuple<size_t, size_t, int32_t>> near;
  for (int32_t id = 0; id < known.size(); ++id) {
    const std::string key = LookalikeKey(known[id]);
    const size_t slips = key.find(wanted) != std::string::npos
                             ? 0
                             : EditsToPrefix(wanted, key.substr(0, wanted.size() + most_slips));
    if (slips <= most_slips) near.emplace_back(slips, key.size(), id);
  }
  std::ranges::sort(near);
  std::vector<std::string> shown;
  const size_t count = std::min(kMostSuggestions, near.empty() ? known.size() : near.size());
  shown.reserve(count);
  for (size_t i = 0; i < count; ++i)
    shown.push_back(Excerpt(known[near.empty() ? i : std::get<int32_t>(near[i])]));
  if (near.empty()) return "its names are like " + Join(shown, ", ");
  const std::string_view nearest = known[std::get<int32_t>(near.front())];
  const bool looks_alike = LookalikeKey(nearest) == wanted && Lowercase(nearest) != Lowercase(name);
  return "did you mean " + Join(shown, " or ") + "?" +
         (looks_alike ? " Names that look alike may differ" : "");
}

size_t GivenCount(QueryType type) { return type.HasWildcard() ? 1 : 2; }

bool IsAskedFor(std::string_view word) { return word.empty() || word == "?" || word == "_"; }

std::optional<QueryType> TypeOfMarks(std::span<const std::string_view> words) {
  if (words.size() != std::size(kSlots)) return std::nullopt;
  std::string name = "spo";
  for (const Slot slot : kSlots) {
    if (IsAskedFor(words[slot])) name[slot] = '_';
    if (words[slot] == "*" || words[slot] == "^") name[slot] = '^';
  }
  const auto* type = std::ranges::find(kQueryTypes, name, &QueryType::Name);
  return type == kQueryTypes.end() ? std::nullopt : std::optional(*type);
}

// The column of each slot that a header names; empty unless `row` is one.
std::map<Slot, size_t> ReadHeader(RowReader& row, const NameTable& relations) {
  std::map<Slot, size_t> columns;
  size_t headings = 0;
  for (size_t column = 0; column < row.fields().size(); ++column) {
    const std::string_view word = row.fields()[column];
    if (relations.Find(word) != kNoId || word == "?" || word == "_") return {};
    if (const auto slot = SlotOfHeading(word)) {
      columns[*slot] = column;
      ++headings;
    }
  }
  if (columns.size() < 2) return {};
  if (headings > columns.size()) {
    Fail("{}: expected one column for each part of a query, found {}", row.Place(),
         Excerpt(row.text()));
  }
  return columns;
}

}  // namespace

QueryReader::QueryReader(const Graph& graph, std::optional<QueryType> type)
    : names_{NameTable(graph.entities), NameTable(graph.relations)}, type_(type) {}

int32_t QueryReader::IdOf(std::string_view name, Slot slot, const std::string& place) const {
  const int32_t id = names_[slot].Find(name);
  if (id != kNoId) return id;
  const bool is_relation = slot == kRelation;
  const bool is_misplaced = names_[is_relation ? kSubject : kRelation].Find(name) != kNoId;
  Fail("{}: the model has no {} {}; {}", place, is_relation ? "relation" : "entity", Excerpt(name),
       is_misplaced ? fmt::format("that is {}, and the order is subject, relation, object",
                                  is_relation ? "an entity" : "a relation")
                    : Suggest(name, names_[slot]));
}

TypedQuery QueryReader::Parse(std::span<const std::string_view> words,
                              const std::string& place) const {
  std::optional<QueryType> type = type_ ? type_ : TypeOfMarks(words);
  if (!type && words.size() == 2 && std::ranges::none_of(words, IsAskedFor)) type = kObjectQuery;
  const bool is_triple = words.size() == std::size(kSlots);
  if (!type || (!is_triple && words.size() != GivenCount(*type))) {
    Fail("{}: expected {}, found {}", place,
         type ? fmt::format("the {} given names of {}", GivenCount(*type), type->Name())
              : "subject, relation and object, with one _ or ? for the answer and at most one "
                "^ or * for anything",
         Excerpt(Join({words.begin(), words.end()}, " ")));
  }
  TypedQuery query = {*type, {}};
  size_t next = 0;
  for (const Slot slot : kSlots) {
    if (!type->IsGiven(slot)) continue;
    query.given[slot] = IdOf(words[is_triple ? static_cast<size_t>(slot) : next++], slot, place);
  }
  return query;
}

std::vector<TypedQuery> QueryReader::ReadQueries(const std::string& file,
                                                 const GraphOptions& options) const {
  Input input(file);
  LineReader lines(input);
  std::vector<TypedQuery> queries;
  // A name that stands alone on its line may hold anything.
  if (type_ && type_->HasWildcard() && lines.NextFilled()) {
    const bool is_list = names_.entities.Find(Trim(lines.line())) != kNoId ||
                         lines.line().find_first_of("\t,; ") == std::string_view::npos ||
                         names_.relations.Find(Trim(lines.line())) != kNoId;
    lines.PutBack();
    while (is_list && lines.NextFilled())
      queries.push_back(Parse({{Trim(lines.line())}}, lines.Place()));
  }
  RowReader rows(lines, options, 2);
  std::map<Slot, size_t> header;
  for (bool is_first = true; rows.Next(); is_first = false) {
    if (is_first) header = ReadHeader(rows, names_.relations);
    if (is_first && !header.empty()) continue;
    std::vector<std::string_view> words = rows.fields();
    while (words.back().empty()) words.pop_back();
    if (!header.empty()) {
      std::vector<std::string_view> by_slot(std::size(kSlots));
      for (const auto& [slot, column] : header) {
        if (column < words.size()) by_slot[slot] = words[column];
      }
      words = std::move(by_slot);
    }
    queries.push_back(Parse(words, rows.Place()));
  }
  if (queries.empty()) Fail("{}: expected queries, found none", input.name());
  return queries;
}

std::vector<int32_t> QueryReader::ReadCandidates(const std::string& file, Slot slot) const {
  Input input(file);
  std::vector<int32_t> ids;
  for (LineReader lines(input); lines.NextFilled();) {
    ids.push_back(IdOf(Trim(lines.line()), slot, lines.Place()));
  }
  if (ids.empty()) Fail("{}: expected candidates, one a line, found none", input.name());
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

}  // namespace hone::kge
