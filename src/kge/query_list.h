#pragma once

#include <string_view>
#include <vector>

#include "kge/query_type.h"

namespace hone::kge {

struct WeightedType {
  QueryType type;
  float weight = 1;
};

// Reads a list such as "sp_,_po,s_o:0.5", where `all` stands for the nine one-hop types. Types of
// weight 0 are left out. Throws a UsageError.
std::vector<WeightedType> ParseQueryTypes(std::string_view list);
// The same for ranking, where weights are refused.
std::vector<QueryType> ParseUnweightedTypes(std::string_view list);

}  // namespace hone::kge
