#pragma once

#include <string>

#include "kge/architecture.h"
#include "kge/graph.h"

namespace hone::kge {

// A trained model whose weights, architecture and names are known to agree.
struct NamedModel {
  Model model;
  Architecture net;
  Graph graph;

  static NamedModel Read(const std::string& name);
};

}  // namespace hone::kge
