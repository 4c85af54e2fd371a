#pragma once

// Graphs by name, and models that carry them, for the tests of the data side.

#include <array>
#include <set>
#include <string>
#include <vector>

#include "kge/architecture.h"
#include "kge/graph.h"

namespace hone::testing {

using Fact = std::array<std::string, 3>;
using Facts = std::vector<Fact>;

// Distinct facts over e0, e1... and r0, r1...; some are followed by a link the other way.
Facts RandomFacts(uint64_t seed, int entities, int relations, int count);

// In `pattern`, S, P and O stand for the names of each fact.
std::string FormatFacts(const Facts& facts, std::string_view pattern = "S\tP\tO\n");

Facts FactsOf(const kge::Graph& graph, kge::GraphSplit split);
std::set<Fact> FactSet(const kge::Graph& graph, kge::GraphSplit split);

// A DistMult model with reciprocal and wildcard rows and random weights.
Model RandomDistMult(const kge::Graph& graph, int dimension);

}  // namespace hone::testing
