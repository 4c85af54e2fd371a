#include "kaldi/node_lines.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "base/parse_number.h"
#include "base/text.h"

namespace hone::kaldi {
namespace {

// In the order of Node::Kind.
constexpr std::array<std::string_view, 4> kLineKinds = {"input-node", "component-node",
                                                        "dim-range-node", "output-node"};

// A first word, then key=value pairs. A value may hold spaces: it runs up to the next key.
class Line {
 public:
  explicit Line(std::string_view text) {
    std::string* value = &first_word_;
    for (std::string_view word : Split(text)) {
      if (const size_t equals = word.find('='); equals != std::string_view::npos) {
        const auto [entry, is_new] = values_.try_emplace(word.substr(0, equals));
        if (!is_new) Fail("expected {} once, found it twice", Excerpt(entry->first));
        value = &entry->second;
        word.remove_prefix(equals + 1);
      }
      value->append(value->empty() ? "" : " ").append(word);
    }
  }

  Node::Kind kind() const {
    const auto found = std::ranges::find(kLineKinds, first_word_);
    if (found == kLineKinds.end()) {
      Fail("expected input-node, component-node, dim-range-node or output-node, found {}",
           Excerpt(first_word_));
    }
    return static_cast<Node::Kind>(found - kLineKinds.begin());
  }

  bool Has(std::string_view key) const { return values_.contains(key); }

  std::string Take(std::string_view key) {
    auto entry = values_.extract(key);
    if (entry.empty()) Fail("expected {}=, found none", key);
    return std::move(entry.mapped());
  }

  int TakeInteger(std::string_view key) {
    const std::string text = Take(key);
    const std::optional<int> number = ParseNumber<int>(text);
    if (!number) Fail("expected a whole number after {}=, found {}", key, Excerpt(text));
    return *number;
  }

  void CheckAllTaken() const {
    if (!values_.empty()) Fail("{} has no key {}", first_word_, Excerpt(values_.begin()->first));
  }

 private:
  std::string first_word_;
  std::map<std::string_view, std::string> values_;
};

bool TakeIsQuadratic(Line& line) {
  const std::string objective = line.Has("objective") ? line.Take("objective") : "linear";
  if (objective != "linear" && objective != "quadratic") {
    Fail("expected the objective linear or quadratic, found {}", Excerpt(objective));
  }
  return objective == "quadratic";
}

void TakeDefinition(Line& line, const NodePlaces& places, Node& node, std::string& component) {
  const bool is_range = node.kind == Node::Kind::kDimRange;
  if (node.kind != Node::Kind::kInput) {
    node.input = ParseDescriptor(line.Take(is_range ? "input-node" : "input"), places);
  }
  if (is_range && node.input.kind != Descriptor::Kind::kNode) {
    Fail("expected the name of a node after input-node=, found a descriptor");
  }
  if (is_range) node.dim_offset = line.TakeInteger("dim-offset");
  if (is_range || node.kind == Node::Kind::kInput) node.dim = line.TakeInteger("dim");
  if (node.kind == Node::Kind::kComponent) component = line.Take("component");
  if (node.kind == Node::Kind::kOutput) node.quadratic = TakeIsQuadratic(line);
  line.CheckAllTaken();
}

std::string FormatDefinition(const Node& node, const Network& network,
                             std::span<const std::string> names) {
  if (node.kind == Node::Kind::kInput) return fmt::format("dim={}", node.dim);
  const std::string input = FormatDescriptor(node.input, names);
  if (node.kind == Node::Kind::kComponent) {
    return fmt::format("component={} input={}", network.components[node.component].name, input);
  }
  if (node.kind == Node::Kind::kDimRange) {
    return fmt::format("input-node={} dim-offset={} dim={}", input, node.dim_offset, node.dim);
  }
  return fmt::format("input={} objective={}", input, node.quadratic ? "quadratic" : "linear");
}

}  // namespace

NodeLines::NodeLines(const std::vector<std::string>& lines) : component_names_(lines.size()) {
  std::vector<Node>& nodes = network_.nodes;
  std::vector<Line> parsed;
  NodePlaces places;
  size_t at = 0;
  try {
    // Names come first, because a line may use a later one.
    for (; at < lines.size(); ++at) {
      Line& line = parsed.emplace_back(lines[at]);
      const Node::Kind kind = line.kind();
      nodes.push_back({.name = line.Take("name"), .kind = kind});
      if (!places.emplace(nodes[at].name, at).second) Fail("an earlier node has that name");
    }
    for (at = 0; at < lines.size(); ++at) {
      TakeDefinition(parsed[at], places, nodes[at], component_names_[at]);
    }
  } catch (const Error& error) {
    Fail("node line {}, {}: {}", at + 1, Excerpt(lines[at]), error.what());
  }
  network_.Order();
}

Network NodeLines::Connect(std::vector<Component> components) const {
  Network network = {network_.nodes, std::move(components)};
  for (size_t at = 0; at < network.nodes.size(); ++at) {
    Node& node = network.nodes[at];
    if (node.kind != Node::Kind::kComponent) continue;
    const auto found =
        std::ranges::find(network.components, component_names_[at], &Component::name);
    if (found == network.components.end()) {
      Fail("node {}: expected a component named {}, found none", Excerpt(node.name),
           Excerpt(component_names_[at]));
    }
    node.component = static_cast<int>(found - network.components.begin());
  }
  network.Finish();
  return network;
}

std::vector<std::string> FormatNodes(const Network& network) {
  std::vector<std::string> names(network.nodes.size());
  std::ranges::transform(network.nodes, names.begin(), &Node::name);
  std::vector<std::string> lines(network.nodes.size());
  std::ranges::transform(network.nodes, lines.begin(), [&](const Node& node) {
    return fmt::format("{} name={} {}", kLineKinds[static_cast<int>(node.kind)], node.name,
                       FormatDefinition(node, network, names));
  });
  return lines;
}

}  // namespace hone::kaldi
