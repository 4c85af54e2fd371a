#pragma once

// From triples as they were read to a Graph, and what a user should know about it.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "kge/graph.h"
#include "kge/graph_reader.h"

namespace hone::kge {

struct Repeats {
  // Within one split.
  int64_t duplicates = 0;
  // Leaks, each taken out of the split that is named first.
  int64_t valid_in_train = 0;
  int64_t test_in_train = 0;
  int64_t valid_in_test = 0;
};

// Leaves each triple once: in train if it is there, or else in test. Warns of what it takes out.
Repeats RemoveRepeats(Graph& graph, const std::string& source);

struct PreparedGraph {
  Graph graph;
  Repeats repeats;
  // Names with the LookalikeKey of an earlier one.
  int64_t lookalikes = 0;
};

PreparedGraph PrepareGraph(const GraphSources& sources, const GraphOptions& options, uint64_t seed);

// The `key value` lines of kge-prepare.
std::vector<std::pair<std::string, std::string>> DescribeGraph(const PreparedGraph& prepared);

}  // namespace hone::kge
