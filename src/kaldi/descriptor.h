#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hone::kaldi {

// Says how a node's input at frame t is put together from other nodes.
struct Descriptor {
  enum class Kind {
    kNode,
    kOffset,        // parts[0] at t + number.
    kAppend,        // The parts side by side.
    kSum,           // parts[0] + parts[1].
    kScale,         // value * parts[0].
    kConst,         // `number` copies of value.
    kReplaceIndex,  // parts[0] at frame `number`.
    kRound,         // parts[0] at t rounded down to a multiple of `number`.
    kIfDefined,     // parts[0] where the inputs given suffice for it, else zeros.
    kFailover,      // parts[0] where they do, else parts[1].
    kSwitch         // parts[t mod their count].
  };

  Kind kind = Kind::kNode;
  // For kNode: its place in Network::nodes.
  int node = -1;
  int number = 0;
  float value = 0;
  std::vector<Descriptor> parts = {};
  // The width of the result.
  int dim = 0;

  bool operator==(const Descriptor&) const = default;
};

// No node looks further than this many frames from its own, through any chain of nodes.
inline constexpr int kMostFramesAway = 10000;

using NodePlaces = std::map<std::string, int, std::less<>>;

// Leaves the widths at 0. A Sum of more than two parts becomes nested sums of two.
Descriptor ParseDescriptor(std::string_view text, const NodePlaces& nodes);
std::string FormatDescriptor(const Descriptor& descriptor, std::span<const std::string> node_names);

}  // namespace hone::kaldi
