#pragma once

// Queries and candidates as users write them, by name.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kge/graph.h"
#include "kge/name_table.h"
#include "kge/query_type.h"

namespace hone::kge {

struct TypedQuery {
  QueryType type;
  Triple given;
};

// An unknown name is an error that suggests the nearest known ones.
class QueryReader {
 public:
  // With `type`, a query is its given names alone, or a triple whose other parts are ignored.
  // Without, it is a triple with `?` or `_` for the answer and perhaps `*` or `^` for anything, or
  // a subject and a relation.
  QueryReader(const Graph& graph, std::optional<QueryType> type);

  // `place` starts an error message.
  TypedQuery Parse(std::span<const std::string_view> words, const std::string& place) const;
  // One query a row. A header may give another order of columns.
  std::vector<TypedQuery> ReadQueries(const std::string& file, const GraphOptions& options) const;
  // One name a line. The ids are distinct and ascending.
  std::vector<int32_t> ReadCandidates(const std::string& file, Slot slot) const;

 private:
  int32_t IdOf(std::string_view name, Slot slot, const std::string& place) const;

  Vocabulary names_;
  std::optional<QueryType> type_;
};

}  // namespace hone::kge
