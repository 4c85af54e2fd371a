#include <algorithm>
#include <map>

#include "base/random.h"
#include "kge/name_table.h"
#include "kge/sample_graphs.h"
#include "support/testing.h"

namespace hone::kge {
namespace {

using namespace hone::testing;
using enum GraphSplit;

Facts Ranked(const std::string& name, const Model& model, GraphSplit split) {
  auto [graph, ranked] = LoadGraphToRank(name, {}, model, split);
  graph[split] = ranked;
  return FactsOf(graph, split);
}

class Splitting : public ::testing::Test {
 protected:
  std::string File(const Facts& facts) {
    WriteFile(dir_ / "facts", FormatFacts(facts));
    return dir_ / "facts";
  }

  std::string Folder(const Facts& train, const Facts& valid, const Facts& test) {
    WriteFile(dir_ / "train.txt", FormatFacts(train));
    WriteFile(dir_ / "valid.txt", FormatFacts(valid));
    WriteFile(dir_ / "test.txt", FormatFacts(test));
    return dir_.path();
  }

  Facts Part(int begin, int end) const { return {facts_.begin() + begin, facts_.begin() + end}; }

  const TempDir dir_;
  Facts facts_ = RandomFacts(2, 40, 5, 400);
};

// Among so many names, some share their 32 bits of hash.
TEST(TripleCollector, NumbersNamesByFirstAppearance) {
  constexpr int32_t kCount = 150'000;
  Vocabulary names;
  TripleCollector collector(names);
  std::vector<Triple> expected;
  for (int32_t i = 0; i < kCount; ++i) {
    expected.push_back({2 * i, i % 3, 2 * i + 1});
    collector.Add({std::to_string(2 * i), std::to_string(i % 3), std::to_string(2 * i + 1)});
    collector.Add({std::to_string(i), "0", std::to_string(2 * i)});
    expected.push_back({i, 0, 2 * i});
  }
  EXPECT_TRUE(collector.Take() == expected);
  EXPECT_EQ(names.entities.Find("12345"), 12345);
  EXPECT_EQ(names.entities.Find("-1"), kNoId);
}

TEST_F(Splitting, KeepsNamesInTrainAndReversedPairsTogether) {
  for (int seed = 0; seed < 20; ++seed) {
    const Facts facts = RandomFacts(seed, 20 + 15 * seed, 1 + 3 * seed, 300);
    const Graph graph = LoadGraph(
        File(facts),
        {.columns = "spo", .header = false, .valid_fraction = 0.2, .test_fraction = 0.3}, seed);
    EXPECT_FALSE(graph.valid.empty() || graph.test.empty());
    std::multiset<Fact> all;
    std::map<std::pair<int, int>, std::set<GraphSplit>> splits_of_link;
    for (const GraphSplit split : kSplits) {
      all.merge(FactSet(graph, split));
      for (const Triple& link : graph[split])
        splits_of_link[{link.subject, link.object}].insert(split);
    }
    EXPECT_EQ(all, std::multiset<Fact>(facts.begin(), facts.end()));
    for (const auto& [link, splits] : splits_of_link) {
      const auto reverse = splits_of_link.find({link.second, link.first});
      if (link.first == link.second || reverse == splits_of_link.end()) continue;
      EXPECT_EQ(splits.size(), 1);
      EXPECT_EQ(splits, reverse->second);
    }
    std::set<std::string> trained;
    for (const Fact& fact : FactsOf(graph, kTrain)) trained.insert(fact.begin(), fact.end());
    EXPECT_EQ(trained.size(), graph.entities.size() + graph.relations.size());
  }
}

TEST_F(Splitting, DependsOnTheSeedAndNotOnOrderOrDuplicates) {
  const Graph graph = LoadGraph(File(facts_), {}, 7);
  EXPECT_NEAR(graph.valid.size(), 21, 1);
  EXPECT_NEAR(graph.test.size(), 21, 1);
  const Facts again = facts_;
  facts_.insert(facts_.end(), again.begin(), again.end());
  Random(0, "order").Shuffle(std::span(facts_));
  const Graph shuffled = LoadGraph(File(facts_), {}, 7);
  for (const GraphSplit split : kSplits) EXPECT_EQ(FactSet(shuffled, split), FactSet(graph, split));
  EXPECT_NE(FactSet(LoadGraph(File(facts_), {}, 8), kTest), FactSet(graph, kTest));
}

TEST_F(Splitting, GivesTheIdsOfAFolderWithTheSameSplits) {
  const Graph graph = LoadGraph(File(facts_), {}, 0);
  const std::string folder =
      Folder(FactsOf(graph, kTrain), FactsOf(graph, kValid), FactsOf(graph, kTest));
  EXPECT_EQ(LoadGraph(folder, {}, 5).Fingerprint(), graph.Fingerprint());
  EXPECT_NE(LoadGraph(File(facts_), {}, 1).Fingerprint(), graph.Fingerprint());
  EXPECT_FAILS(LoadGraph(folder, {.test_fraction = 0.1}, 0), "split already");
}

TEST_F(Splitting, HoldsOutOnlyWhatItMayAndCan) {
  EXPECT_EQ(LoadGraph(File(facts_), {.valid_fraction = 0, .test_fraction = 0}, 0).train.size(),
            400);
  EXPECT_FAILS(LoadGraph(File(facts_), {.valid_fraction = 0.5, .test_fraction = 0.5}, 0),
               "must leave");
  EXPECT_EQ(LoadGraph(File({{"a", "r", "a"}, {"b", "r", "c"}}), {}, 0).train.size(), 2);
}

TEST_F(Splitting, AModelKeepsItsSplitHoweverTheGraphIsGiven) {
  const Graph graph = LoadGraph(File(Part(0, 390)), {}, 3);
  const Model model = RandomDistMult(graph, 2);
  EXPECT_EQ(AttachedGraph(model), graph);

  Facts shuffled = Part(0, 390);
  Random(0, "order").Shuffle(std::span(shuffled));
  EXPECT_EQ(LoadGraphForModel(File(shuffled), {}, model), graph);
  EXPECT_EQ(LoadGraphForModel(Folder(Part(0, 100), Part(100, 200), Part(200, 390)), {}, model),
            graph);

  facts_.push_back({"stranger", "r0", "e0"});
  const Graph extended = LoadGraphToRank(File(facts_), {}, model, kTest).graph;
  EXPECT_EQ(extended.entities, graph.entities);
  EXPECT_EQ(extended.train, graph.train);
  EXPECT_EQ(extended.valid, graph.valid);
  std::set<Fact> test = FactSet(graph, kTest);
  test.insert(facts_.begin() + 390, facts_.begin() + 400);
  EXPECT_EQ(FactSet(extended, kTest), test);

  EXPECT_EQ(Ranked(File(Part(390, 400)), model, kTest), Part(390, 400));
  EXPECT_FAILS(LoadGraphForModel(File({{"e1", "e0", "r0"}}), {}, model), "look swapped");
  EXPECT_FAILS(LoadGraphForModel(File({{"x", "r0", "e0"}}), {}, model), "lacks, such as \"x\"");
}

TEST_F(Splitting, AModelIsNeverTestedOnItsTrainingTriples) {
  const Graph graph = LoadGraph(Folder(Part(0, 300), Part(300, 350), Part(350, 400)), {}, 0);
  const Model model = RandomDistMult(graph, 2);
  EXPECT_EQ(LoadGraphForModel(dir_.path(), {}, model), graph);
  EXPECT_EQ(LoadGraphForModel(File(facts_), {}, model), graph);
  const Graph moved =
      LoadGraphForModel(Folder(Part(0, 200), Part(380, 400), Part(200, 380)), {}, model);
  EXPECT_EQ(moved.train, graph.train);
  EXPECT_EQ(FactsOf(moved, kValid), Part(380, 400));
  EXPECT_EQ(FactsOf(moved, kTest), Part(300, 380));
}

TEST_F(Splitting, APartOfASplitIsRankedAloneAndFilteredWithAllThatTheModelKnows) {
  const Graph graph = LoadGraph(Folder(Part(0, 300), Part(300, 350), Part(350, 400)), {}, 0);
  const Model model = RandomDistMult(graph, 2);
  const auto check = [&](const std::string& name, const Facts& valid) {
    EXPECT_EQ(Ranked(name, model, kValid), valid);
    EXPECT_EQ(Ranked(name, model, kTest), Part(390, 400));
    const Graph whole = LoadGraphToRank(name, {}, model, kTest).graph;
    for (const GraphSplit split : kSplits) EXPECT_EQ(FactSet(whole, split), FactSet(graph, split));
  };
  check(File(Part(390, 400)), {});
  check(Folder(Part(0, 300), {}, Part(390, 400)), {});
  check(Folder(Part(0, 300), Part(300, 310), Part(390, 400)), Part(300, 310));
  EXPECT_EQ(Ranked(File(Part(290, 310)), model, kValid), Part(300, 310));
  EXPECT_EQ(Ranked(File(Part(290, 310)), model, kTrain), Part(290, 300));
}

TEST_F(Splitting, FurtherTrainingLearnsNewTriplesAndKeepsTheHeldOutOnes) {
  const Graph graph = LoadGraph(Folder(Part(0, 300), Part(300, 350), Part(350, 390)), {}, 0);
  const Graph more = LoadGraphForModel(File(Part(380, 400)), {}, RandomDistMult(graph, 2));
  std::set<Fact> train = FactSet(graph, kTrain);
  train.insert(facts_.begin() + 390, facts_.end());
  EXPECT_EQ(FactSet(more, kTrain), train);
  EXPECT_EQ(more.valid, graph.valid);
  EXPECT_EQ(FactSet(more, kTest), FactSet(graph, kTest));
  const auto valid_of = [&](const Facts& given) {
    const std::string folder = Folder(Part(0, 300), given, Part(350, 390));
    return FactsOf(LoadGraphForModel(folder, {}, RandomDistMult(graph, 2)), kValid);
  };
  EXPECT_EQ(valid_of({}), Part(300, 350));
  EXPECT_EQ(valid_of(Part(300, 310)), Part(300, 310));
}

TEST_F(Splitting, ADamagedRecordIsRefused) {
  Model model = RandomDistMult(LoadGraph(File(facts_), {}, 0), 2);
  std::ranges::find(model.tensors, "graph.test", &Tensor::name)->bytes[2] = 1;
  EXPECT_FAILS(AttachedGraph(model), "tensor graph.test, row 0: expected an id below 40");
  model.tensors.resize(2);
  EXPECT_FAILS(AttachedGraph(model), "tensor graph.entities; found none");
}

}  // namespace
}  // namespace hone::kge
