#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "io/input.h"
#include "kge/graph.h"
#include "kge/graph_file.h"
#include "kge/name_table.h"

namespace hone::kge {

Graph LoadGraph(const std::string& name, const GraphOptions&, uint64_t) {
  if (!std::filesystem::is_directory(name)) {
    Input input(name);
    return ReadPreparedGraph(input);
  }
  Graph graph;
  NameTable entities;
  NameTable relations;
  for (const GraphSplit split : kSplits) {
    const std::string path = name + "/" + SplitName(split) + ".txt";
    Input input(std::filesystem::exists(path) ? path : path + ".gz");
    for (std::string line; input.ReadLine(line);) {
      const auto fields = Split(Trim(line), "\t");
      if (fields.size() != 3) Fail("{}: expected 3 fields, found {}", input.name(), Excerpt(line));
      graph[split].push_back(
          {entities.Add(fields[0]), relations.Add(fields[1]), entities.Add(fields[2])});
    }
  }
  graph.entities = entities.TakeNames();
  graph.relations = relations.TakeNames();
  return graph;
}

Graph LoadGraphForModel(const std::string& name, const GraphOptions& options, const Model& model) {
  Graph graph = LoadGraph(name, options, 0);
  if (graph != AttachedGraph(model))
    Fail("{} is not the graph that the model was trained with", name);
  return graph;
}

}  // namespace hone::kge
