#pragma once

// An nnet3 network as its file describes it.

#include <string>
#include <string_view>
#include <vector>

#include "kaldi/component.h"
#include "kaldi/descriptor.h"

namespace hone::kaldi {

struct Node {
  enum class Kind { kInput, kComponent, kDimRange, kOutput };

  std::string name;
  Kind kind = Kind::kInput;
  int dim = 0;
  // Not for kInput. That of a kDimRange is a plain node, of which it keeps `dim` columns.
  Descriptor input = {};
  int dim_offset = 0;
  // Its place in Network::components.
  int component = -1;
  // An output whose objective is minus half the squared error, not the product with the targets.
  bool quadratic = false;

  bool operator==(const Node&) const = default;
};

// The input frames that an output frame needs before and after its own.
struct Context {
  int left = 0;
  int right = 0;
};

// One that was read or built has no cycle, and its widths agree.
struct Network {
  // In the order of the file, where a node may use a later one.
  std::vector<Node> nodes;
  std::vector<Component> components;

  // Its place in `nodes`, or -1.
  int FindNode(std::string_view name) const;
  // The places of all nodes, each after those that it uses.
  std::vector<int> Order() const;
  // Of the output node `output` on the input node "input".
  Context ContextOf(std::string_view output = "output") const;

  // As Kaldi counts them: the weights and biases of the trained components.
  int64_t ParameterCount() const;

  // Derives the widths of the components, the descriptors and the nodes, and checks everything.
  void Finish();

  bool operator==(const Network&) const = default;
};

}  // namespace hone::kaldi
