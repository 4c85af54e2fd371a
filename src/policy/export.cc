#include "policy/export.h"

#include <algorithm>

#include "games/move_index.h"
#include "policy/frozen_network.h"
#include "policy/lc0_adapter.h"
#include "policy/onnx_graph.h"

namespace hone::policy {
namespace {

using Integers = OnnxGraph::Integers;

// Adds a model's layers to a graph. Each method takes the name of its input, and returns that of
// its output.
class Layers {
 public:
  Layers(Model model, OnnxGraph& graph)
      : model_(std::move(model)),
        net_(Architecture::FromHeader(model_.header, model_.source)),
        layout_(net_.layout()),
        graph_(graph) {
    model_.CheckFits(layout_);
  }

  // The activation of each stage.
  std::vector<std::string> Stages(const std::string& planes) {
    std::vector<std::string> sums;
    std::vector<std::string> activations;
    for (const Stage& stage : net_.Stages()) {
      const std::string& input = activations.empty() ? planes : activations.back();
      std::string normalised;
      if (stage.shortcut == Stage::Shortcut::kNone) {
        sums.emplace_back();
        normalised = FoldedConvolution(input, stage.convolution, stage.norm);
      } else {
        const auto& earlier = stage.shortcut == Stage::Shortcut::kSum ? sums : activations;
        const std::string product = Convolution(input, stage.convolution, {});
        sums.push_back(graph_.Node("Add", {product, earlier[earlier.size() - 2]}));
        normalised = Norm(sums.back(), stage.norm);
      }
      activations.push_back(graph_.Node("Relu", {normalised}));
    }
    return activations;
  }

  std::string Logits(const std::string& input) {
    const std::string planes = Convolution(input, kPolicyOutput, model_[kPolicyOutput + kBias]);
    return graph_.Reshape(planes, {games::kPolicySize});
  }

  std::string Value(const std::string& tower, int head) {
    const ValueLayers layers = net_.ValueHeads()[head];
    const std::string board =
        graph_.Node("Relu", {FoldedConvolution(tower, layers.convolution, layers.norm)});
    const std::string hidden =
        graph_.Node("Relu", {Dense(graph_.Reshape(board, {games::kSquares}), layers.hidden)});
    return graph_.Node("Tanh", {Dense(hidden, layers.output)});
  }

 private:
  std::string Weights(const std::string& name) {
    return graph_.BorrowedFloats(name, layout_[name].shape, model_[name]);
  }

  std::string Dense(const std::string& input, const std::string& layer) {
    return graph_.Node("Gemm", {input, Weights(layer + kKernel), Weights(layer + kBias)},
                       {{"transB", int64_t{1}}});
  }

  std::string Norm(const std::string& input, const std::string& layer) {
    return graph_.Node("BatchNormalization",
                       {input, Weights(layer + kGamma), Weights(layer + kBeta),
                        Weights(layer + kMovingMean), Weights(layer + kMovingVariance)},
                       {{"epsilon", kNormEpsilon}});
  }

  // ONNX wants a kernel as [outputs][inputs][rank][file]. It is reordered in place.
  std::string Convolution(const std::string& input, const std::string& layer,
                          std::span<const float> bias) {
    const std::span<float> kernel = model_[layer + kKernel];
    const Integers& shape = layout_[layer + kKernel].shape;
    const int64_t outputs = shape[0];
    const int64_t side = shape[1];
    const int64_t inputs = shape[3];
    const int64_t taps = side * side;
    std::vector<float> before(taps * inputs);
    for (int64_t out = 0; out < outputs; ++out) {
      const std::span<float> own = kernel.subspan(out * before.size(), before.size());
      std::ranges::copy(own, before.begin());
      for (int64_t in = 0; in < inputs; ++in) {
        for (int64_t tap = 0; tap < taps; ++tap) own[in * taps + tap] = before[tap * inputs + in];
      }
    }
    std::vector<std::string> operands = {
        input, graph_.BorrowedFloats(layer + kKernel, {outputs, inputs, side, side}, kernel)};
    if (!bias.empty()) operands.push_back(graph_.BorrowedFloats(layer + kBias, {outputs}, bias));
    return graph_.Node("Conv", operands,
                       {{"kernel_shape", Integers(2, side)}, {"pads", Integers(4, side / 2)}});
  }

  std::string FoldedConvolution(const std::string& input, const std::string& layer,
                                const std::string& norm) {
    FoldNorm(layer, norm, model_);
    return Convolution(input, layer, model_[norm + kBeta]);
  }

  Model model_;
  Architecture net_;
  Layout layout_;
  OnnxGraph& graph_;
};

}  // namespace

void Export(Model model, ExportFormat format, Output& output) {
  OnnxGraph graph;
  Layers layers(std::move(model), graph);
  const bool for_lc0 = format == ExportFormat::kLc0;
  const std::string input =
      for_lc0 ? graph.Input("/input/planes", {kLc0Planes, 8, 8}, "lc0's classical input format")
              : graph.Input("planes", {games::kInputPlanes, 8, 8},
                            "[plane][rank][file]: 8 blocks of 13 planes, oldest first and each as "
                            "its own mover sees it; 4 castling rights; the halfmove clock / 99");
  const std::vector<std::string> stages =
      layers.Stages(for_lc0 ? PlanesFromLc0(graph, input) : input);
  const std::string& tower = stages[stages.size() - 2];
  const std::string logits = layers.Logits(stages.back());
  if (for_lc0) {
    graph.Output("/output/policy", LogitsForLc0(graph, logits, input), {games::kLc0Moves},
                 "Logits in lc0's order");
  } else {
    graph.Output("policy", logits, {games::kPolicySize},
                 "Logits by 64 * the move's plane + its first square, illegal moves included");
  }
  graph.Output(for_lc0 ? "/output/value" : "value", layers.Value(tower, 0), {1},
               "The expected result for the mover, from -1 to 1");
  if (!for_lc0) {
    graph.Output("search_value", layers.Value(tower, 1), {1},
                 "The same for the value of a search, if the training data had those");
  }
  graph.Write(output);
}

}  // namespace hone::policy
