#pragma once

// A graph as safetensors, both on its own (a prepared graph) and inside a model.

#include <string>

#include "kge/graph.h"

namespace hone {
class Input;
class Output;
}  // namespace hone

namespace hone::kge {

// Commits the output.
void WritePreparedGraph(const Graph& graph, Output& output);
// Takes the graph out of a model or a prepared graph.
Graph ReadPreparedGraph(Input& input);

}  // namespace hone::kge
