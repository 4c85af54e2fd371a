#pragma once

// The nodes that make a network take and give what Leela Chess Zero's engine expects.

#include <string>

#include "policy/onnx_graph.h"

namespace hone::policy {

inline constexpr int kLc0Planes = 112;

std::string PlanesFromLc0(OnnxGraph& graph, const std::string& lc0_planes);
std::string LogitsForLc0(OnnxGraph& graph, const std::string& logits,
                         const std::string& lc0_planes);

}  // namespace hone::policy
