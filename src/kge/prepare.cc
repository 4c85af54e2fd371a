#include "kge/prepare.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "kge/name_table.h"
#include "kge/query_index.h"
#include "kge/seeded_split.h"
#include "kge/sieve.h"
#include "kge/spelling.h"

namespace hone::kge {
namespace {

// New ids for entities or relations, in the order in which they are asked for.
class Renumbering {
 public:
  explicit Renumbering(size_t count) : new_ids_(count, kNoId) {}

  int32_t operator()(int32_t id) {
    if (new_ids_[id] == kNoId) new_ids_[id] = next_++;
    return new_ids_[id];
  }

  // Names that no triple has come last.
  void Apply(std::vector<std::string>& names) {
    std::vector<std::string> moved(names.size());
    for (int32_t id = 0; id < std::ssize(names); ++id) moved[(*this)(id)] = std::move(names[id]);
    names = std::move(moved);
  }

 private:
  std::vector<int32_t> new_ids_;
  int32_t next_ = 0;
};

void NumberByFirstAppearance(Graph& graph) {
  Renumbering entities(graph.entities.size());
  Renumbering relations(graph.relations.size());
  for (const GraphSplit split : kSplits) {
    for (Triple& triple : graph[split]) {
      triple = {entities(triple.subject), relations(triple.relation), entities(triple.object)};
    }
  }
  entities.Apply(graph.entities);
  relations.Apply(graph.relations);
}

// The names of train have the lowest ids, so this many tells which they are.
Triple CountTrainedNames(const Graph& graph) {
  int32_t entities = 0;
  int32_t relations = 0;
  for (const Triple& triple : graph.train) {
    entities = std::max({entities, triple.subject + 1, triple.object + 1});
    relations = std::max(relations, triple.relation + 1);
  }
  return {entities, relations, entities};
}

int64_t CountLookalikes(const std::vector<std::string>& names) {
  NameTable keys;
  std::vector<const std::string*> first_with_key;
  int64_t count = 0;
  for (const std::string& name : names) {
    const size_t key = keys.Add(LookalikeKey(name));
    if (key == first_with_key.size()) {
      first_with_key.push_back(&name);
    } else if (count++ == 0) {
      Warn("Names that look alike are kept apart, such as {} and {}", Excerpt(*first_with_key[key]),
           Excerpt(name));
    }
  }
  return count;
}

// Lets through all triples that stand more than once.
Sieve SieveOfRepeats(const Graph& graph) {
  Sieve seen(graph.train.size() + graph.valid.size() + graph.test.size());
  std::vector<Triple> again;
  for (const GraphSplit split : kSplits) AppendChosen(graph[split], seen.Add(graph[split]), again);
  Sieve repeated(again.size());
  repeated.Add(again);
  return repeated;
}

int64_t CountReversedInTrain(const Graph& graph, GraphSplit split) {
  std::vector<Triple> reversed;
  for (const auto [subject, relation, object] : graph[split]) {
    if (subject != object) reversed.push_back({object, kNoId, subject});
  }
  const QueryIndex links = QueryIndex::For(reversed, kRelationQuery, graph.train);
  return std::ranges::count_if(
      reversed, [&](const Triple& link) { return links.Find(link) != QueryIndex::kNoRow; });
}

}  // namespace

Repeats RemoveRepeats(Graph& graph, const std::string& source) {
  struct Entry {
    Triple triple;
    GraphSplit split;
    int64_t position;
  };
  std::vector<Entry> entries;
  const Sieve repeated = SieveOfRepeats(graph);
  for (const GraphSplit split : {GraphSplit::kTrain, GraphSplit::kTest, GraphSplit::kValid}) {
    const std::vector<bool> may_repeat = repeated.MayHold(graph[split]);
    for (int64_t i = 0; i < std::ssize(graph[split]); ++i) {
      if (may_repeat[i]) entries.push_back({graph[split][i], split, i});
    }
  }
  std::ranges::stable_sort(entries, {}, &Entry::triple);
  Repeats repeats;
  const Entry* kept = nullptr;
  for (const Entry& entry : entries) {
    if (kept == nullptr || entry.triple != kept->triple) {
      kept = &entry;
      continue;
    }
    graph[entry.split][entry.position] = {};
    ++((&entry - 1)->split == entry.split ? repeats.duplicates
       : kept->split == GraphSplit::kTest ? repeats.valid_in_test
       : entry.split == GraphSplit::kTest ? repeats.test_in_train
                                          : repeats.valid_in_train);
  }
  for (const GraphSplit split : kSplits) std::erase(graph[split], Triple{});
  if (repeats.duplicates > 0) Warn("{}: left out {} duplicate triples", source, repeats.duplicates);
  if (repeats.valid_in_train + repeats.test_in_train + repeats.valid_in_test > 0) {
    Warn(
        "{}: the splits leak; left out {} valid and {} test triples that are in train, and {} "
        "valid triples that are in test",
        source, repeats.valid_in_train, repeats.test_in_train, repeats.valid_in_test);
  }
  return repeats;
}

PreparedGraph PrepareGraph(const GraphSources& sources, const GraphOptions& options,
                           uint64_t seed) {
  const std::string source = Join(sources.names, ", ");
  auto [graph, is_split] = ReadRawGraph(sources, options);
  if (graph.train.empty()) Fail("{}: expected a train split, found none", source);
  if (is_split && (options.valid_fraction || options.test_fraction)) {
    FailUsage(
        "--valid-fraction and --test-fraction have no effect on {}, which is split already; "
        "kge-prepare --pool splits it anew",
        source);
  }
  const Repeats repeats = RemoveRepeats(graph, source);
  if (!is_split) SplitWithSeed(graph, options, seed);
  NumberByFirstAppearance(graph);
  Log("{}: {} entities, {} relations; {} train, {} valid and {} test triples{}", source,
      graph.entities.size(), graph.relations.size(), graph.train.size(), graph.valid.size(),
      graph.test.size(),
      graph.split_seed ? fmt::format(", split with seed {}", *graph.split_seed) : "");
  const int64_t lookalikes = CountLookalikes(graph.entities) + CountLookalikes(graph.relations);
  return {std::move(graph), repeats, lookalikes};
}

Graph LoadGraph(const std::string& name, const GraphOptions& options, uint64_t seed) {
  return PrepareGraph({{name}}, options, seed).graph;
}

std::vector<std::pair<std::string, std::string>> DescribeGraph(const PreparedGraph& prepared) {
  const Graph& graph = prepared.graph;
  const Repeats& repeats = prepared.repeats;
  std::vector<std::pair<std::string, std::string>> lines;
  const auto add = [&](const std::string& key, auto count) {
    lines.emplace_back(key, std::to_string(count));
  };
  add("entities", graph.entities.size());
  add("relations", graph.relations.size());
  for (const GraphSplit split : kSplits) add(SplitName(split), graph[split].size());
  add("duplicates", repeats.duplicates);
  add("leaks", repeats.valid_in_train + repeats.test_in_train + repeats.valid_in_test);
  add("valid-in-train", repeats.valid_in_train);
  add("test-in-train", repeats.test_in_train);
  add("valid-in-test", repeats.valid_in_test);
  const Triple trained = CountTrainedNames(graph);
  add("unseen-entities", graph.entity_count() - trained.subject);
  add("unseen-relations", graph.relation_count() - trained.relation);
  for (const GraphSplit split : {GraphSplit::kValid, GraphSplit::kTest}) {
    add(SplitName(split) + "-with-unseen", std::ranges::count_if(graph[split], [&](Triple triple) {
          return std::ranges::any_of(kSlots, [&](Slot at) { return triple[at] >= trained[at]; });
        }));
    add(SplitName(split) + "-reversed-in-train", CountReversedInTrain(graph, split));
  }
  add("train-self-loops",
      std::ranges::count_if(graph.train, [](Triple link) { return link.subject == link.object; }));
  add("lookalike-names", prepared.lookalikes);
  if (graph.split_seed) add("split-seed", *graph.split_seed);
  lines.emplace_back("fingerprint", fmt::format("{:016x}", graph.Fingerprint()));
  return lines;
}

}  // namespace hone::kge
