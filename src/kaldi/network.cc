#include "kaldi/network.h"

#include <algorithm>
#include <cctype>
#include <optional>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace hone::kaldi {
namespace {

using Kind = Descriptor::Kind;

// Statistics take memory by the column even where the file holds none.
constexpr int64_t kMostColumnsInAll = 1 << 22;

void ListSources(const Descriptor& descriptor, std::vector<int>& sources) {
  if (descriptor.kind == Kind::kNode) sources.push_back(descriptor.node);
  for (const Descriptor& part : descriptor.parts) ListSources(part, sources);
}

std::vector<int> SourcesOf(const Node& node) {
  std::vector<int> sources;
  if (node.kind != Node::Kind::kInput) ListSources(node.input, sources);
  return sources;
}

// The frames of "input" that frame t needs, less t. Nothing if it can do without.
using Need = std::optional<Context>;

Need Widened(Need need, int left, int right) {
  return need ? Need({need->left + left, need->right + right}) : need;
}

Need NeedOf(const Descriptor& descriptor, const std::vector<Need>& nodes) {
  if (descriptor.kind == Kind::kNode) return nodes[descriptor.node];
  if (descriptor.kind == Kind::kIfDefined || descriptor.kind == Kind::kReplaceIndex) return {};
  if (descriptor.kind == Kind::kFailover) {
    const Need first = NeedOf(descriptor.parts[0], nodes);
    const Need second = NeedOf(descriptor.parts[1], nodes);
    if (!first || !second) return {};
    return Context{std::min(first->left, second->left), std::min(first->right, second->right)};
  }
  Need all;
  for (const Descriptor& part : descriptor.parts) {
    const Need need = NeedOf(part, nodes);
    if (!need) continue;
    all = all ? Context{std::max(all->left, need->left), std::max(all->right, need->right)} : need;
  }
  if (descriptor.kind == Kind::kOffset) return Widened(all, -descriptor.number, descriptor.number);
  return descriptor.kind == Kind::kRound ? Widened(all, descriptor.number - 1, 0) : all;
}

// A bound on how far in time it looks, whether or not it has to.
int ReachOf(const Descriptor& descriptor, const std::vector<int>& nodes) {
  if (descriptor.kind == Kind::kNode) return nodes[descriptor.node];
  int reach = 0;
  for (const Descriptor& part : descriptor.parts) reach = std::max(reach, ReachOf(part, nodes));
  return descriptor.kind == Kind::kConst ? 0 : reach + std::abs(descriptor.number);
}

void CheckReach(const Network& network, const std::vector<int>& order) {
  std::vector<int> reaches(network.nodes.size());
  for (const int place : order) {
    const Node& node = network.nodes[place];
    if (node.kind == Node::Kind::kInput) continue;
    reaches[place] = ReachOf(node.input, reaches);
    if (node.kind == Node::Kind::kComponent) {
      const auto [first, last] =
          std::ranges::minmax(network.components[node.component].time_offsets);
      reaches[place] += std::max(-first, last);
    }
    if (reaches[place] > kMostFramesAway) {
      Fail("node {}: expected time offsets that add up to at most {} frames, found {}", node.name,
           kMostFramesAway, reaches[place]);
    }
  }
}

template <class Named>
void CheckNames(const std::vector<Named>& items, std::string_view what) {
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) || letter == '_' || letter == '-' || letter == '.';
  };
  std::set<std::string_view> seen;
  for (const Named& item : items) {
    if (item.name.empty() || !std::ranges::all_of(item.name, is_allowed)) {
      Fail("expected a {}'s name to be letters, digits and the marks _ - . but found {}", what,
           Excerpt(item.name));
    }
    if (!seen.insert(item.name).second) Fail("two {}s are named {}", what, item.name);
  }
}

void CheckWidth(const Node& node, int64_t width) {
  if (width < 1 || width > kMostColumns) {
    Fail("node {}: expected a width from 1 to {}, found {}", node.name, kMostColumns, width);
  }
}

void DeriveWidth(Descriptor& descriptor, const Node& user, const std::vector<Node>& nodes) {
  int64_t width = descriptor.kind == Kind::kConst ? descriptor.number : 0;
  if (descriptor.kind == Kind::kNode) {
    const Node& source = nodes[descriptor.node];
    if (source.kind == Node::Kind::kOutput) {
      Fail("node {} uses {}, but an output node cannot feed another", user.name, source.name);
    }
    width = source.dim;
  }
  for (Descriptor& part : descriptor.parts) {
    DeriveWidth(part, user, nodes);
    if (descriptor.kind == Kind::kAppend || width == 0) {
      width += part.dim;
    } else if (part.dim != width) {
      Fail(
          "node {}: expected the parts of a Sum, Switch or Failover to have one width, found {} "
          "and {}",
          user.name, width, part.dim);
    }
  }
  CheckWidth(user, width);
  descriptor.dim = static_cast<int>(width);
}

void DeriveWidth(Node& node, const Network& network) {
  if (node.kind != Node::Kind::kInput) DeriveWidth(node.input, node, network.nodes);
  if (node.kind == Node::Kind::kOutput) node.dim = node.input.dim;
  if (node.kind == Node::Kind::kComponent) {
    const Component& component = network.components[node.component];
    if (node.input.dim != component.input_dim) {
      Fail("node {}: expected an input of width {} for component {}, found {}", node.name,
           component.input_dim, component.name, node.input.dim);
    }
    node.dim = component.output_dim;
  }
  CheckWidth(node, node.dim);
  if (node.kind == Node::Kind::kDimRange &&
      (node.dim_offset < 0 || node.dim_offset > node.input.dim - node.dim)) {
    Fail("node {}: expected a range within the {} columns of its input, found {} from column {}",
         node.name, node.input.dim, node.dim, node.dim_offset);
  }
}

}  // namespace

int Network::FindNode(std::string_view name) const {
  const auto found = std::ranges::find(nodes, name, &Node::name);
  return found == nodes.end() ? -1 : static_cast<int>(found - nodes.begin());
}

std::vector<int> Network::Order() const {
  enum class Mark { kNew, kOpen, kDone };
  std::vector<Mark> marks(nodes.size(), Mark::kNew);
  std::vector<int> order;
  // Depth first, on a stack of its own because a chain of nodes can be long.
  std::vector<int> stack;
  for (int place = static_cast<int>(nodes.size()) - 1; place >= 0; --place) stack.push_back(place);
  while (!stack.empty()) {
    const int place = stack.back();
    if (marks[place] != Mark::kNew) {
      if (marks[place] == Mark::kOpen) order.push_back(place);
      marks[place] = Mark::kDone;
      stack.pop_back();
      continue;
    }
    marks[place] = Mark::kOpen;
    for (const int source : SourcesOf(nodes[place])) {
      if (marks[source] == Mark::kOpen) {
        Fail("node {} depends on itself: LSTM and other recurrent models are not supported",
             Excerpt(nodes[source].name));
      }
      if (marks[source] == Mark::kNew) stack.push_back(source);
    }
  }
  return order;
}

Context Network::ContextOf(std::string_view output) const {
  const int wanted = FindNode(output);
  if (wanted < 0) Fail("expected the network to have a node named {}, found none", Excerpt(output));
  std::vector<Need> needs(nodes.size());
  for (const int place : Order()) {
    const Node& node = nodes[place];
    if (node.kind == Node::Kind::kInput) {
      if (node.name == "input") needs[place] = Context();
      continue;
    }
    needs[place] = NeedOf(node.input, needs);
    if (node.kind == Node::Kind::kComponent) {
      const auto [first, last] = std::ranges::minmax(components[node.component].time_offsets);
      needs[place] = Widened(needs[place], -first, last);
    }
  }
  const Context context = needs[wanted].value_or(Context());
  return {std::max(context.left, 0), std::max(context.right, 0)};
}

int64_t Network::ParameterCount() const {
  int64_t count = 0;
  for (const Component& component : components) {
    if (!component.IsTrained()) continue;
    count += int64_t{component.weights.rows} * component.weights.cols + std::ssize(component.bias);
  }
  return count;
}

void Network::Finish() {
  CheckNames(nodes, "node");
  CheckNames(components, "component");
  int64_t columns = 0;
  for (Component& component : components) {
    DeriveWidths(component);
    CheckComponent(component);
    columns += component.output_dim;
  }
  if (columns > kMostColumnsInAll) {
    Fail("expected the components' widths to add up to at most {}, found {}", kMostColumnsInAll,
         columns);
  }
  const auto count = [&](Node::Kind kind) { return std::ranges::count(nodes, kind, &Node::kind); };
  if (count(Node::Kind::kInput) == 0) Fail("expected an input node, found none");
  if (count(Node::Kind::kOutput) == 0) Fail("expected an output node, found none");
  const std::vector<int> order = Order();
  for (const int place : order) DeriveWidth(nodes[place], *this);
  CheckReach(*this, order);
}

}  // namespace hone::kaldi
