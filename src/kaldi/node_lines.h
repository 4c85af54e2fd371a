#pragma once

// The lines of text that give a network's nodes, such as `input-node name=input dim=40`.

#include <string>
#include <vector>

#include "kaldi/network.h"

namespace hone::kaldi {

// Parses lines before the components that they name are known, as a file has them.
class NodeLines {
 public:
  // Refuses a recurrent network.
  explicit NodeLines(const std::vector<std::string>& lines);

  // The result is finished: see Network::Finish.
  Network Connect(std::vector<Component> components) const;

 private:
  Network network_;
  // By node; empty for one that has no component.
  std::vector<std::string> component_names_;
};

// One for each node.
std::vector<std::string> FormatNodes(const Network& network);

}  // namespace hone::kaldi
