#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kge/triple.h"

namespace hone {
class OptionSet;
struct Model;
}  // namespace hone

namespace hone::kge {

enum class GraphSplit { kTrain, kValid, kTest };
inline constexpr GraphSplit kSplits[] = {GraphSplit::kTrain, GraphSplit::kValid, GraphSplit::kTest};

// "train", "valid" or "test".
std::string SplitName(GraphSplit split);

// Ids count in order of first appearance: train, valid, test, and subject before object. No triple
// stands twice, in one split or in two. Valid and test may be empty.
struct Graph {
  std::vector<std::string> entities;
  std::vector<std::string> relations;
  std::vector<Triple> train;
  std::vector<Triple> valid;
  std::vector<Triple> test;
  // Set if the triples came as one file and were split here.
  std::optional<uint64_t> split_seed;

  int32_t entity_count() const { return static_cast<int32_t>(entities.size()); }
  int32_t relation_count() const { return static_cast<int32_t>(relations.size()); }
  const std::vector<std::string>& NamesIn(int slot) const {
    return slot == kRelation ? relations : entities;
  }
  std::vector<Triple>& operator[](GraphSplit split) {
    return split == GraphSplit::kTrain ? train : split == GraphSplit::kValid ? valid : test;
  }
  const std::vector<Triple>& operator[](GraphSplit split) const {
    return const_cast<Graph&>(*this)[split];
  }
  // The splits from train up to and including `last`, one after another.
  std::vector<Triple> TriplesThrough(GraphSplit last) const;
  // A hash of the names and of each split's triples, whatever form they were read from.
  uint64_t Fingerprint() const;

  bool operator==(const Graph&) const = default;
};

// An option that is set and does not apply to the input is refused.
struct GraphOptions {
  // How tables are read.
  std::string columns = {};
  std::string delimiter = {};
  std::optional<bool> header = {};
  std::optional<bool> quotes = {};
  std::optional<int> skip_lines = {};
  // How a single file is split.
  std::optional<double> valid_fraction = {};
  std::optional<double> test_fraction = {};

  // All of them, for a tool that calls LoadGraph.
  void Register(OptionSet& options);
  // Without those of the split, for a tool that calls LoadGraphForModel.
  void RegisterReading(OptionSet& options);
  void RefuseTableOptions(const std::string& name) const;
};

// Reads a prepared graph, a folder of splits, or one file, which is split with `seed`. Logs the
// sizes, and warns of the duplicates and leaks that it takes out.
Graph LoadGraph(const std::string& name, const GraphOptions& options, uint64_t seed);

// Adds the names and the triples of each split to a model, as tensors that are not weights.
void AttachGraph(const Graph& graph, Model& model);
// The graph that a model was trained with.
Graph AttachedGraph(const Model& model);

// Reads a graph in the ids of `model`. Its train split holds all that the model was trained on, and
// the others hold none of that. Triples with names that the model lacks are counted in a warning.
// If either graph came unsplit, the model's split stands, and new triples of one file count as
// train. No triple of the model is lost: held-out ones that a given split lacks go to test.
Graph LoadGraphForModel(const std::string& name, const GraphOptions& options, const Model& model);

struct GraphToRank {
  Graph graph;
  // Of the chosen split, the triples that were given.
  std::vector<Triple> ranked;
};

// The same, but new triples of one file count as test, and those not given keep their split.
GraphToRank LoadGraphToRank(const std::string& name, const GraphOptions& options,
                            const Model& model, GraphSplit split);

}  // namespace hone::kge
