#pragma once

// A graph as safetensors, both on its own (a prepared graph) and inside a model.

#include <string>

#include "kge/graph.h"

namespace hone {
class Input;
class Output;
}  // namespace hone

namespace hone::kge {

// Fails if writing to `name` would replace anything but a prepared graph.
void CheckMayHoldGraph(const std::string& name);
// Commits the output.
void WritePreparedGraph(const Graph& graph, Output& output);
bool StartsLikeSafetensors(Input& input);
// Takes the graph out of a model or a prepared graph.
Graph ReadPreparedGraph(Input& input);

}  // namespace hone::kge
