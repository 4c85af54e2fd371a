#pragma once

#include <string>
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

}  // namespace hone::kaldi
