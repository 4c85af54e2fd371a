#include "kge/toy_model.h"

#include <cmath>
#include <numeric>
#include <set>
#include <sstream>

#include "kge/initialize.h"
#include "kge/objective.h"
#include "nnet/transfer.h"
#include "support/testing.h"

namespace hone::kge::testing {
namespace {

using Rows = std::vector<std::vector<float>>;

std::istringstream ToyFile(const std::string& name) {
  return std::istringstream(
      hone::testing::ReadFile(hone::testing::DataPath("kg/golden/toy/" + name)));
}

Rows ToyMatrix(const std::string& name) {
  Rows rows;
  std::istringstream file = ToyFile(name + ".mat");
  for (std::string line; std::getline(file, line);) ParseValue(line, rows.emplace_back());
  return rows;
}

// The digit of a name is its id.
std::vector<Triple> ToyTriples(GraphSplit split) {
  std::vector<Triple> triples;
  std::istringstream file = ToyFile(SplitName(split) + ".txt");
  for (std::string s, p, o; file >> s >> p >> o;) {
    triples.push_back({s[1] - '0', p[1] - '0', o[1] - '0'});
  }
  return triples;
}

// Takes the leading `cols` of as many rows as fit.
void CopyRows(const Rows& rows, int cols, std::span<float> to) {
  for (size_t i = 0; i < to.size(); ++i) to[i] = rows.at(i / cols).at(i % cols);
}

void CopyConvE(const Architecture& net, Model& model) {
  constexpr int kChannels = ConvolutionShape::kChannels;
  CopyRows(ToyMatrix("conve_convolution_weight"), 9, model["convolution.weight"]);
  CopyRows(ToyMatrix("conve_convolution_bias"), 1, model["convolution.bias"]);
  CopyRows(ToyMatrix("conve_projection_bias"), 1, model["projection.bias"]);
  // The reference has the channel first.
  const int positions = net.convolution().positions();
  float* weight = model["projection.weight"].data();
  for (const std::vector<float>& row : ToyMatrix("conve_projection_weight")) {
    for (int i = 0; i < positions * kChannels; ++i) {
      *weight++ = row.at(i % kChannels * positions + i / kChannels);
    }
  }
}

}  // namespace

Scene ToyScene(const std::string& scorer, bool reciprocal, bool wildcards) {
  Architecture net = {.dimension = scorer == "conve" ? 8 : 4,
                      .relation_dimension = 4,
                      .distance_norm = scorer == "transe_l2" ? 2 : 1,
                      .reciprocal = reciprocal,
                      .wildcards = wildcards,
                      .entity_count = 8,
                      .relation_count = 3};
  OptionSet options;
  net.Register(options);
  options.Set("scorer",
              scorer == "relational_tucker3" ? "tucker" : scorer.substr(0, scorer.find('_')));
  Scene scene = {net, {}, NewModel(net, {}, 0)};
  for (const GraphSplit split : kSplits) scene.graph[split] = ToyTriples(split);
  Rows relations = ToyMatrix("relation");
  if (!reciprocal) relations.erase(relations.begin() + 3, relations.begin() + 6);
  CopyRows(ToyMatrix("entity"), net.entity_width(), scene.model["entities"]);
  CopyRows(relations, net.relation_width(), scene.model["relations"]);
  if (net.scorer == Scorer::kTucker) CopyRows(ToyMatrix("tucker_core"), 4, scene.model["core"]);
  if (net.scorer == Scorer::kConvE) CopyConvE(net, scene.model);
  return scene;
}

Scene RandomScene(const Architecture& net, int triples) {
  Scene scene = {net, {}, NewModel(net, {.scale = 0.4, .lower = {}, .core_scale = 0.4}, 1)};
  Random random(2, "triples");
  std::set<Triple> seen;
  while (std::ssize(seen) < triples) {
    // Few subjects, so that queries have several answers.
    const Triple triple = {static_cast<int32_t>(random.Below(std::min(net.entity_count, 11))),
                           static_cast<int32_t>(random.Below(net.relation_count)),
                           static_cast<int32_t>(random.Below(net.entity_count))};
    if (!seen.insert(triple).second) continue;
    (seen.size() % 5 == 0 ? scene.graph.valid : scene.graph.train).push_back(triple);
  }
  return scene;
}

double BatchResult::GradientNorm(const std::vector<std::string>& prefixes) const {
  double squares = 0;
  for (const Tensor& tensor : gradients.tensors) {
    for (const std::string& prefix : prefixes) {
      if (!tensor.name.starts_with(prefix)) continue;
      for (const double value : tensor.floats()) squares += value * value;
    }
  }
  return std::sqrt(squares);
}

BatchResult RunBatch(Device& device, const Scene& scene, const ObjectiveOptions& options,
                     int64_t examples) {
  const Parameters parameters = UploadModel(device, scene.model, scene.net.MakeLayout());
  const ExampleSet all(device, scene.net, scene.graph.train, options);
  std::vector<int32_t> batch(examples > 0 ? examples : all.size());
  std::iota(batch.begin(), batch.end(), 0);
  const int64_t size = std::ssize(batch);
  Objective objective(device, scene.net, parameters, all, options, size, true);
  const Buffer<double> metrics(device, 2);
  objective.Send(batch, {0, size}, 12345);
  objective.Run(metrics.data());

  const std::vector<double> sums = metrics.Download();
  BatchResult result = {size, (sums[0] - sums[1]) / size, sums[1] / size,
                        DownloadModel(device, {}, parameters.layout, parameters.gradients.data())};
  for (Tensor& tensor : result.gradients.tensors) {
    for (float& value : tensor.floats()) value /= size * objective.gradient_scale();
  }
  return result;
}

}  // namespace hone::kge::testing
