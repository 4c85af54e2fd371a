#include "kge/query_type.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/parse_number.h"
#include "base/text.h"

namespace hone::kge {
namespace {

std::string ListTypes(bool only_hopping) {
  std::vector<std::string> names;
  for (const QueryType type : kQueryTypes) {
    if (!only_hopping || type.CanHop()) names.push_back(type.Name());
  }
  return Join(names, " ");
}

}  // namespace

QueryType QueryType::Parse(std::string_view name) {
  const std::string_view slots = name.substr(0, std::size(kSlots));
  const auto* found = std::ranges::find(kQueryTypes, slots, &QueryType::Name);
  if (found == kQueryTypes.end()) {
    FailUsage("expected a query type ({}), found {}", ListTypes(false), Excerpt(name));
  }
  QueryType type = *found;
  const std::string_view hops = name.substr(slots.size());
  if (hops.empty()) return type;
  type.hops = ParseNumber<decltype(type.hops)>(hops).value_or(0);
  if (type.hops < 1) {
    FailUsage("query type {}: expected 1 or more hops after {}", Excerpt(name), slots);
  }
  if (!type.CanHop()) {
    FailUsage("query type {}: only {} take a number of hops", Excerpt(name), ListTypes(true));
  }
  return type;
}

std::string QueryType::Name() const {
  std::string name = "spo";
  name[target] = '_';
  if (HasWildcard()) name[wildcard] = '^';
  return hops == 1 ? name : name + std::to_string(hops);
}

}  // namespace hone::kge
