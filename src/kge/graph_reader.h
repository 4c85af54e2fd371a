#pragma once

#include <string>
#include <vector>

#include "kge/graph.h"

namespace hone::kge {

struct GraphSources {
  // One prepared graph, one folder, or files of triples.
  std::vector<std::string> names;
  // The split of each file. If empty, several files keep the splits that their names tell.
  std::vector<std::string> splits = {};
  // Forgets the splits that the triples came in.
  bool pool = false;
  // A graph whose names the files are expected to use, which helps to tell headers and columns.
  const Graph* related = nullptr;
};

// Triples as the files have them, with any duplicates and leaks.
struct RawGraph {
  Graph graph;
  // If not, all the triples are in train.
  bool is_split = false;
};

RawGraph ReadRawGraph(const GraphSources& sources, const GraphOptions& options);

}  // namespace hone::kge
