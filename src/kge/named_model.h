#pragma once

#include <string>

#include "kge/architecture.h"
#include "kge/graph.h"
#include "optim/parameters.h"

namespace hone::kge {

// A trained model whose weights, architecture and names are known to agree.
struct NamedModel {
  Model model;
  Architecture net;
  Graph graph;

  static NamedModel Read(const std::string& name);

  // For scoring only, as there is no room for gradients. It leaves `model` without tensors.
  Parameters MoveWeightsTo(Device& device);
};

}  // namespace hone::kge
