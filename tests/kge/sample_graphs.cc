#include "kge/sample_graphs.h"

#include "base/random.h"

namespace hone::testing {

Facts RandomFacts(uint64_t seed, int entities, int relations, int count) {
  Random random(seed, "facts");
  const auto draw = [&](char letter, int bound) {
    return fmt::format("{}{}", letter, random.Below(bound));
  };
  Facts facts;
  std::set<Fact> seen;
  while (std::ssize(facts) < count) {
    Fact fact = {draw('e', entities), draw('r', relations), draw('e', entities)};
    if (!facts.empty() && random.Below(8) == 0) fact = {facts.back()[2], fact[1], facts.back()[0]};
    if (seen.insert(fact).second) facts.push_back(fact);
  }
  return facts;
}

std::string FormatFacts(const Facts& facts, std::string_view pattern) {
  std::string text;
  for (const Fact& fact : facts) {
    for (const char letter : pattern) {
      const size_t slot = std::string_view("SPO").find(letter);
      text += slot < fact.size() ? fact[slot] : std::string(1, letter);
    }
  }
  return text;
}

Facts FactsOf(const kge::Graph& graph, kge::GraphSplit split) {
  Facts facts;
  for (const auto [subject, relation, object] : graph[split]) {
    facts.push_back({graph.entities[subject], graph.relations[relation], graph.entities[object]});
  }
  return facts;
}

std::set<Fact> FactSet(const kge::Graph& graph, kge::GraphSplit split) {
  const Facts facts = FactsOf(graph, split);
  return {facts.begin(), facts.end()};
}

Model RandomDistMult(const kge::Graph& graph, int dimension) {
  const kge::Architecture net = {.scorer = kge::Scorer::kDistMult,
                                 .dimension = dimension,
                                 .wildcards = true,
                                 .entity_count = graph.entity_count(),
                                 .relation_count = graph.relation_count()};
  Model model = Model::Zeros(net.ToHeader(), net.MakeLayout());
  Random random(1, "weights");
  for (Tensor& tensor : model.tensors) {
    for (float& weight : tensor.floats()) weight = static_cast<float>(random.Normal());
  }
  kge::AttachGraph(graph, model);
  return model;
}

}  // namespace hone::testing
