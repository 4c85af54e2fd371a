#pragma once

#include <cstdint>

#include "kge/graph.h"

namespace hone::kge {

// Moves triples from train, which must hold them all and each once, to valid and test. Every entity
// and relation keeps a triple in train. Two entities that are linked in both directions have all
// their triples in one split, since (b, child, a) gives (a, parent, b) away. The choice depends on
// the seed and the names, and not on the ids or the order.
void SplitWithSeed(Graph& graph, const GraphOptions& options, uint64_t seed);

}  // namespace hone::kge
