// Reading a graph in the terms of a trained model.

#include <algorithm>

#include "base/log.h"
#include "kge/graph.h"
#include "kge/name_table.h"
#include "kge/prepare.h"
#include "kge/query_index.h"
#include "nnet/model.h"

namespace hone::kge {
namespace {

std::vector<int32_t> IdsIn(const std::vector<std::string>& known,
                           const std::vector<std::string>& names) {
  const NameTable table(known);
  std::vector<int32_t> ids;
  ids.reserve(names.size());
  for (const std::string& name : names) ids.push_back(table.Find(name));
  return ids;
}

// Gives the triples the ids of `trained`, and drops those that it has no ids for.
void Translate(Graph& given, const Graph& trained, const std::string& source) {
  const std::vector<int32_t> entities = IdsIn(trained.entities, given.entities);
  const std::vector<int32_t> relations = IdsIn(trained.relations, given.relations);
  std::string example;
  size_t unknown = 0;
  for (const GraphSplit split : kSplits) {
    for (Triple& triple : given[split]) {
      const Triple ids = {entities[triple.subject], relations[triple.relation],
                          entities[triple.object]};
      const Slot* lacking = std::ranges::find(kSlots, kNoId, [&](Slot slot) { return ids[slot]; });
      const bool is_known = lacking == std::end(kSlots);
      if (!is_known && example.empty()) example = given.NamesIn(*lacking)[triple[*lacking]];
      triple = is_known ? ids : Triple{};
    }
    unknown += std::erase(given[split], Triple{});
  }
  if (unknown == 0) return;
  if (given.train.empty() && given.valid.empty() && given.test.empty()) {
    Fail("{}: every triple has a name that the model lacks, such as {}", source, Excerpt(example));
  }
  Warn("{}: left out {} triples with names that the model lacks, such as {}", source, unknown,
       Excerpt(example));
}

// Returns how many were taken out of `triples`.
size_t Subtract(std::vector<Triple>& triples, const QueryIndex& others) {
  return std::erase_if(triples, [&](const Triple& triple) {
    return std::ranges::binary_search(others.AnswersTo(triple), triple.object);
  });
}

void Append(std::vector<Triple>& triples, const std::vector<Triple>& more) {
  triples.insert(triples.end(), more.begin(), more.end());
}

QueryIndex IndexOf(const Graph& graph) {
  return {kObjectQuery, graph.TriplesThrough(GraphSplit::kTest)};
}

// The model's triples of a split that the given graph has in none of its own.
std::vector<Triple> Absent(std::vector<Triple> triples, const QueryIndex& given) {
  Subtract(triples, given);
  return triples;
}

enum class Use { kRanking, kTraining };

struct JoinedGraph {
  Graph graph;
  QueryIndex given;
};

JoinedGraph JoinGraphs(const std::string& name, const GraphOptions& options, const Model& model,
                       Use use) {
  Graph graph = AttachedGraph(model);
  auto [given, is_split] = ReadRawGraph({.names = {name}, .related = &graph}, options);
  RemoveRepeats(given, name);
  Translate(given, graph, name);
  QueryIndex all_given = IndexOf(given);

  std::vector<Triple> absent = Absent(graph.test, all_given);
  if (is_split && !given.split_seed && !graph.split_seed) {
    const QueryIndex trained(kObjectQuery, graph.train);
    Subtract(given.train, trained);
    const size_t seen = Subtract(given.valid, trained) + Subtract(given.test, trained);
    if (seen > 0)
      Warn("{}: left out {} valid and test triples that the model trained on", name, seen);
    Append(use == Use::kRanking || given.valid.empty() ? given.valid : absent,
           Absent(graph.valid, all_given));
  } else {
    if (!is_split && use == Use::kRanking) given.test = std::exchange(given.train, {});
    const QueryIndex recorded = IndexOf(graph);
    for (const GraphSplit split : kSplits) Subtract(given[split], recorded);
    Subtract(graph.test, QueryIndex(kObjectQuery, absent));
    Log("{}: keeping the model's split; new to it are {} train, {} valid and {} test triples", name,
        given.train.size(), given.valid.size(), given.test.size());
    given.valid.insert(given.valid.begin(), graph.valid.begin(), graph.valid.end());
    given.test.insert(given.test.begin(), graph.test.begin(), graph.test.end());
  }
  Append(graph.train, given.train);
  graph.valid = std::move(given.valid);
  graph.test = std::move(given.test);
  Append(graph.test, absent);
  return {std::move(graph), std::move(all_given)};
}

}  // namespace

Graph LoadGraphForModel(const std::string& name, const GraphOptions& options, const Model& model) {
  return JoinGraphs(name, options, model, Use::kTraining).graph;
}

GraphToRank LoadGraphToRank(const std::string& name, const GraphOptions& options,
                            const Model& model, GraphSplit split) {
  auto [graph, given] = JoinGraphs(name, options, model, Use::kRanking);
  std::vector<Triple> ranked = graph[split];
  Subtract(ranked, QueryIndex(kObjectQuery, Absent(ranked, given)));
  return {std::move(graph), std::move(ranked)};
}

}  // namespace hone::kge
