#include "kge/architecture.h"

#include <algorithm>
#include <cmath>

#include "nnet/read_architecture.h"

namespace hone::kge {
namespace {

constexpr int kLargestDimension = 1 << 14;
// Leaves room for reciprocal and wildcard rows in 32 bits.
constexpr int kMostIds = 1'000'000'000;

Choices<Scorer> ScorerNames() {
  using enum Scorer;
  return {{"complex", kComplEx}, {"distmult", kDistMult}, {"cp", kCp},
          {"simple", kSimplE},   {"rescal", kRescal},     {"tucker", kTucker},
          {"transe", kTransE},   {"rotate", kRotatE},     {"conve", kConvE}};
}

std::vector<std::string_view> UnusedOptions(const Architecture& net) {
  std::vector<std::string_view> names;
  if (net.scorer != Scorer::kTucker) names.emplace_back("relation-dimension");
  if (!net.is_distance()) names.emplace_back("distance-norm");
  if (net.scorer != Scorer::kConvE) names.emplace_back("convolution-bias");
  return names;
}

void RegisterWhole(Architecture& net, OptionSet& options) {
  net.Register(options);
  options.Add("wildcards", &net.wildcards, "");
  options.Add("entities", &net.entity_count, 1, kMostIds, "");
  options.Add("relations", &net.relation_count, 1, kMostIds, "");
}

void CheckConvE(const Architecture& net) {
  const int height = std::max(2, static_cast<int>(std::ceil(std::sqrt(net.dimension / 2.0))));
  if (net.dimension != 2 * height * height) {
    FailUsage("--dimension: conve needs twice a square, such as {}, found {}", 2 * height * height,
              net.dimension);
  }
  if (!net.reciprocal) FailUsage("--scorer=conve predicts objects only, so it needs --reciprocal");
}

void AddNormalizedLayer(Layout& layout, const std::string& name, int outputs, int inputs,
                        bool has_bias) {
  layout.Add({name + ".weight", {outputs, inputs}});
  if (has_bias) layout.Add({name + ".bias", {outputs}});
  layout.Add({.name = name + ".mean", .shape = {outputs}, .rate = 0});
  layout.Add({.name = name + ".variance", .shape = {outputs}, .rate = 0});
}

}  // namespace

void Architecture::Register(OptionSet& options) {
  options.Section("Model");
  options.AddChoice("scorer", &scorer, ScorerNames(), "How a triple is scored");
  options.Add("dimension", &dimension, 1, kLargestDimension,
              "Real numbers for each entity; a complex number counts as two. conve 288, rescal and "
              "tucker 128");
  options.Add("reciprocal", &reciprocal,
              "Predict subjects through a second, reversed row for each relation");
  options.Add("relation-dimension", &relation_dimension, 1, kLargestDimension,
              "For tucker: numbers for each relation");
  options.Add("distance-norm", &distance_norm, 1, 2, "For transe and rotate: the L1 or L2 norm");
  options.Add("convolution-bias", &convolution_bias, "For conve: whether the filters have a bias");
}

void Architecture::Finish(const OptionSet& options) {
  options.Refuse(UnusedOptions(*this), "with --scorer=" + ScorerName());
  if (has_halves() && dimension % 2 != 0) {
    FailUsage("--dimension: {} needs an even number, found {}", ScorerName(), dimension);
  }
  if (scorer == Scorer::kConvE) CheckConvE(*this);
}

Architecture Architecture::FromHeader(const ModelHeader& header, const std::string& file_name) {
  Architecture net;
  OptionSet options;
  RegisterWhole(net, options);
  ReadArchitecture(header, file_name, kKindName, "a knowledge-graph model", options,
                   [&] { net.Finish(options); });
  if (net.entity_count == 0 || net.relation_count == 0) {
    Fail("{}: bad architecture: it lacks the number of entities or of relations", file_name);
  }
  return net;
}

ModelHeader Architecture::ToHeader() const {
  Architecture copy = *this;
  OptionSet options;
  RegisterWhole(copy, options);
  ModelHeader header{std::string(kKindName), options.Values()};
  for (const std::string_view name : UnusedOptions(*this)) {
    header.architecture.erase(std::string(name));
  }
  return header;
}

Layout Architecture::MakeLayout() const {
  Layout layout;
  layout.Add({"entities", {entity_rows(), entity_width()}});
  layout.Add({"relations", {relation_rows(), relation_width()}});
  if (scorer == Scorer::kTucker) layout.Add({"core", {dimension * dimension, relation_dimension}});
  if (scorer == Scorer::kConvE) {
    constexpr int kChannels = ConvolutionShape::kChannels;
    AddNormalizedLayer(layout, "convolution", kChannels, ConvolutionShape::kTaps, convolution_bias);
    AddNormalizedLayer(layout, "projection", dimension, convolution().positions() * kChannels,
                       true);
  }
  return layout;
}

std::string Architecture::ScorerName() const {
  const Choices<Scorer> names = ScorerNames();
  return std::ranges::find(names, scorer, &Choices<Scorer>::value_type::second)->first;
}

void Architecture::CheckCanScore(QueryType type) const {
  if (scorer == Scorer::kConvE && type.PredictsRelation()) {
    FailUsage("conve predicts entities only, so it cannot answer {} queries", type.Name());
  }
}

int Architecture::entity_width() const { return dimension + (scorer == Scorer::kConvE ? 1 : 0); }

int Architecture::relation_width() const {
  switch (scorer) {
    case Scorer::kCp:
    case Scorer::kRotatE:
      return dimension / 2;
    case Scorer::kRescal:
      return dimension * dimension;
    case Scorer::kTucker:
      return relation_dimension;
    default:
      return entity_width();
  }
}

ConvolutionShape Architecture::convolution() const {
  return {static_cast<int>(std::lround(std::sqrt(2.0 * dimension)))};
}

}  // namespace hone::kge
