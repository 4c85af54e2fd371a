#include "policy/architecture.h"

#include <algorithm>
#include <cmath>

#include "base/option_values.h"
#include "base/random.h"
#include "base/threads.h"
#include "games/sample.h"
#include "nnet/read_architecture.h"

namespace hone::policy {
namespace {

// The standard deviation of a standard normal that is cut at +-2.
constexpr double kTruncatedDeviation = 0.87962566103423978;

void AddKernel(Layout& layout, const std::string& layer, std::vector<int64_t> shape) {
  layout.Add({.name = layer + kKernel, .shape = std::move(shape)});
}

void AddBias(Layout& layout, const std::string& layer, int size) {
  layout.Add({.name = layer + kBias, .shape = {size}, .decay = 0});
}

void AddNorm(Layout& layout, const std::string& layer, int size) {
  for (const char* learned : {kGamma, kBeta}) {
    layout.Add({.name = layer + learned, .shape = {size}, .decay = 0});
  }
  for (const char* measured : {kMovingMean, kMovingVariance}) {
    layout.Add({.name = layer + measured, .shape = {size}, .rate = 0, .decay = 0});
  }
}

double TruncatedNormal(Random& random) {
  double draw = random.Normal();
  while (std::abs(draw) > 2) draw = random.Normal();
  return draw / kTruncatedDeviation;
}

void DrawKernel(const Segment& kernel, Random random, std::span<float> values) {
  const double outputs = kernel.shape.front();
  const double inputs = kernel.size / outputs;
  const bool is_dense = kernel.shape.size() == 2;
  const double scale = std::sqrt(is_dense ? 6 / (inputs + outputs) : 2 / inputs);
  for (float& value : values) {
    value = scale * (is_dense ? random.Uniform(-1, 1) : TruncatedNormal(random));
  }
}

}  // namespace

void Architecture::Register(OptionSet& options) {
  options.Add("blocks", &blocks, 1, 1000, "Residual blocks, of two 3x3 convolutions each");
  options.Add("channels", &channels, 1, 4096, "Channels of each 3x3 convolution");
  options.Add("value-width", &value_width, 1, 65536, "Hidden units of each value head");
}

Architecture Architecture::FromHeader(const ModelHeader& header, const std::string& file_name) {
  Architecture net;
  OptionSet options;
  net.Register(options);
  ReadArchitecture(header, file_name, kKindName, "a policy network", options, [] {});
  return net;
}

ModelHeader Architecture::ToHeader() const { return {std::string(kKindName), ValuesOf(*this)}; }

std::vector<Stage> Architecture::Stages() const {
  using enum Stage::Shortcut;
  std::vector<Stage> stages = {{fmt::format("initial/conv2d_{}", channels), "initial/batchnorm",
                                games::kInputPlanes, kNone}};
  // A block normalises before it convolves, so a norm bears the name of what follows it.
  for (int block = 0; block < blocks; ++block) {
    stages.push_back({fmt::format("residual_{}/conv2d_0_{}", block, channels),
                      fmt::format("residual_{}/batchnorm_1", block), channels, kNone});
    stages.push_back({fmt::format("residual_{}/conv2d_1_{}", block, channels),
                      fmt::format("residual_{}/batchnorm_0", block + 1), channels,
                      block == 0 ? kActivation : kSum});
  }
  stages.back().norm = "tower/batchnorm";
  stages.push_back(
      {fmt::format("policy/conv2d_{}", channels), "policy/batchnorm", channels, kNone});
  return stages;
}

std::array<ValueLayers, 2> Architecture::ValueHeads() const {
  const auto layers = [&](const std::string& head, const std::string& output) {
    return ValueLayers{head + "/conv2d_1", head + "/batchnorm",
                       fmt::format("{}/dense_{}", head, value_width), output};
  };
  return {layers("value", "OutputValue"), layers("mcts_value", "OutputMctsValue")};
}

Layout Architecture::layout() const {
  Layout layout;
  for (const Stage& stage : Stages()) {
    AddKernel(layout, stage.convolution, {channels, 3, 3, stage.inputs});
    AddNorm(layout, stage.norm, channels);
  }
  AddKernel(layout, kPolicyOutput, {games::kPolicyPlanes, 1, 1, channels});
  AddBias(layout, kPolicyOutput, games::kPolicyPlanes);
  for (const ValueLayers& head : ValueHeads()) {
    AddKernel(layout, head.convolution, {1, 1, 1, channels});
    AddNorm(layout, head.norm, 1);
    AddKernel(layout, head.hidden, {value_width, games::kSquares});
    AddBias(layout, head.hidden, value_width);
    AddKernel(layout, head.output, {1, value_width});
    AddBias(layout, head.output, 1);
  }
  return layout;
}

Model NewModel(const Architecture& architecture, uint64_t seed) {
  const Layout layout = architecture.layout();
  Model model = Model::Zeros(architecture.ToHeader(), layout);
  ParallelFor(layout.segments().size(), [&](int64_t index) {
    const Segment& segment = layout.segments()[index];
    if (segment.name.ends_with(kKernel)) {
      DrawKernel(segment, Random(seed, segment.name), model[segment.name]);
    } else if (segment.name.ends_with(kGamma) || segment.name.ends_with(kMovingVariance)) {
      std::ranges::fill(model[segment.name], 1);
    }
  });
  return model;
}

}  // namespace hone::policy
