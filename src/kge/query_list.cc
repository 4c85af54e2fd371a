#include "kge/query_list.h"

#include <algorithm>

#include "base/error.h"
#include "base/values.h"

namespace hone::kge {

std::vector<WeightedType> ParseQueryTypes(std::string_view list) {
  std::vector<WeightedType> types;
  const auto add = [&](QueryType type, float weight) {
    const auto found = std::ranges::find(types, type, &WeightedType::type);
    (found == types.end() ? types.emplace_back(type) : *found).weight = weight;
  };
  for (const std::string_view entry : Split(list, ", ")) {
    const std::string_view name = entry.substr(0, entry.find_first_of(":="));
    float weight = 1;
    if (name.size() < entry.size()) ParseValue(entry.substr(name.size() + 1), weight);
    if (weight < 0) FailUsage("expected a query weight of 0 or more, found {}", Excerpt(entry));
    if (name == "all") {
      for (const QueryType type : kQueryTypes) add(type, weight);
    } else {
      add(QueryType::Parse(name), weight);
    }
  }
  std::erase_if(types, [](const WeightedType& entry) { return entry.weight == 0; });
  if (types.empty())
    FailUsage("expected at least one query type with a weight above 0, found {}", Excerpt(list));
  return types;
}

std::vector<QueryType> ParseUnweightedTypes(std::string_view list) {
  std::vector<QueryType> types;
  for (const auto& [type, weight] : ParseQueryTypes(list)) {
    if (weight != 1)
      FailUsage("ranking takes query types without weights, found {}", Excerpt(list));
    types.push_back(type);
  }
  return types;
}

}  // namespace hone::kge
