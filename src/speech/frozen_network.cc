#include "speech/frozen_network.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compute/cpu/product.h"
#include "nnet/transfer.h"
#include "speech/model_tensors.h"

namespace hone::speech {
namespace {

using kaldi::Component;
using kaldi::ComponentType;
using kaldi::Descriptor;
using kaldi::Node;
using Kind = Descriptor::Kind;

// A TDNN component's offsets move to the descriptors of its nodes.
void FixAffines(kaldi::Network& network) {
  for (Node& node : network.nodes) {
    if (node.kind != Node::Kind::kComponent) continue;
    const Component& component = network.components[node.component];
    if (component.type != ComponentType::kTdnn) continue;
    Descriptor taps = {.kind = Kind::kAppend, .dim = component.weights.cols};
    for (const int32_t offset : component.time_offsets) {
      taps.parts.push_back(
          {.kind = Kind::kOffset, .number = offset, .parts = {node.input}, .dim = node.input.dim});
    }
    node.input = std::move(taps);
  }
  for (Component& component : network.components) {
    if (!component.IsTrained()) continue;
    component.type = ComponentType::kFixedAffine;
    component.time_offsets = {0};
    component.input_dim = component.block_dim = component.weights.cols;
  }
}

int Mentions(const Descriptor& descriptor, int node) {
  int count = descriptor.kind == Kind::kNode && descriptor.node == node ? 1 : 0;
  for (const Descriptor& part : descriptor.parts) count += Mentions(part, node);
  return count;
}

// The node of which a descriptor only lays frames side by side, or -1.
int SplicedNode(const Descriptor& descriptor) {
  if (descriptor.kind == Kind::kNode) return descriptor.node;
  if (descriptor.kind != Kind::kAppend && descriptor.kind != Kind::kOffset) return -1;
  int node = SplicedNode(descriptor.parts.front());
  for (size_t part = 1; part < descriptor.parts.size(); ++part) {
    if (SplicedNode(descriptor.parts[part]) != node) node = -1;
  }
  return node;
}

// Makes a splice of `source` one of that node's input.
void Bypass(Descriptor& splice, const Node& source) {
  splice.dim = splice.dim / source.dim * source.input.dim;
  if (splice.kind == Kind::kNode) return void(splice = source.input);
  for (Descriptor& part : splice.parts) Bypass(part, source);
}

// Adds the weights times `offsets`, which repeat along a row, to the bias.
void AddToBias(Component& affine, std::span<const float> offsets) {
  affine.bias.resize(affine.weights.rows);
  for (int row = 0; row < affine.weights.rows; ++row) {
    const std::span<const float> weights = affine.weights.Row(row);
    for (size_t col = 0; col < weights.size(); col += offsets.size()) {
      affine.bias[row] += std::transform_reduce(offsets.begin(), offsets.end(), &weights[col], 0.0);
    }
  }
}

void AbsorbBatchNorm(Component& affine, const Component& norm) {
  std::vector<float> scales(norm.block_dim);
  std::vector<float> offsets(norm.block_dim);
  for (int col = 0; col < norm.block_dim; ++col) {
    scales[col] = norm.target_rms / std::sqrt(std::max(norm.variance[col], 0.0F) + norm.epsilon);
    offsets[col] = -norm.mean[col] * scales[col];
  }
  AddToBias(affine, offsets);
  std::vector<float>& weights = affine.weights.values;
  for (auto block = weights.begin(); block != weights.end(); block += norm.block_dim) {
    std::transform(scales.begin(), scales.end(), block, block, std::multiplies());
  }
}

void AbsorbAffine(Component& affine, Component& before) {
  if (!before.bias.empty()) AddToBias(affine, before.bias);
  DenseMatrix& inner = before.weights;
  const int taps = affine.weights.cols / inner.rows;
  const int64_t rows = int64_t{affine.weights.rows} * taps;
  std::vector<float> product(rows * inner.cols);
  cpu::Multiply(Matrix::Of(affine.weights.values.data(), rows, inner.rows),
                Matrix::Of(inner.values.data(), inner.rows, inner.cols),
                Matrix::Of(product.data(), rows, inner.cols), Write::kAssign);
  affine.weights = {affine.weights.rows, taps * inner.cols, std::move(product)};
  affine.input_dim = affine.block_dim = affine.weights.cols;
}

// False, and no change, unless `before` is an affine map whose input is no wider than its output.
bool Absorb(Component& affine, Component& before) {
  if (before.type == ComponentType::kBatchNorm && before.count > 0) {
    AbsorbBatchNorm(affine, before);
  } else if (before.type == ComponentType::kFixedAffine && before.input_dim <= before.output_dim) {
    AbsorbAffine(affine, before);
  } else {
    return before.type == ComponentType::kGeneralDropout;
  }
  return true;
}

bool AbsorbSource(kaldi::Network& network, Node& node) {
  const int place = SplicedNode(node.input);
  if (place < 0) return false;
  const Node& source = network.nodes[place];
  // One that others read would be computed anyway, and a sum would be made once for each tap.
  const auto interferes = [&](const Node& other) {
    return &other != &node &&
           (other.component == node.component || Mentions(other.input, place) > 0);
  };
  const bool stays_plain = node.input.kind == Kind::kNode || source.input.kind == Kind::kNode;
  if (source.kind != Node::Kind::kComponent || !stays_plain ||
      std::ranges::any_of(network.nodes, interferes) ||
      !Absorb(network.components[node.component], network.components[source.component])) {
    return false;
  }
  Bypass(node.input, source);
  // Nothing reads the source now, and it must no longer count as a reader.
  network.nodes[place].input = {
      .kind = Kind::kConst, .number = source.input.dim, .dim = source.input.dim};
  return true;
}

kaldi::Network Simplified(kaldi::Network network) {
  FixAffines(network);
  for (const int place : network.Order()) {
    Node& node = network.nodes[place];
    if (node.kind != Node::Kind::kComponent ||
        network.components[node.component].type != ComponentType::kFixedAffine) {
      continue;
    }
    while (AbsorbSource(network, node)) {
    }
  }
  return network;
}

}  // namespace

FrozenNetwork::FrozenNetwork(Device& device, kaldi::Network original)
    : description(Simplified(std::move(original))),
      parameters(UploadWeights(device, TensorsOf(description), LayoutOf(description))) {}

}  // namespace hone::speech
