#include "kge/query_index.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/random.h"
#include "kge/graph.h"
#include "support/testing.h"

namespace hone::kge {
namespace {

using namespace hone::testing;
using Table = std::map<Triple, std::map<int32_t, int32_t>>;

Table PlainIndex(QueryType type, const std::vector<Triple>& triples) {
  Table one_hop;
  for (const Triple& triple : triples) {
    Triple key;
    for (const Slot slot : kSlots) key[slot] = type.IsGiven(slot) ? triple[slot] : kNoId;
    ++one_hop[key][triple[type.target]];
  }
  Table table = one_hop;
  for (int hop = 1; hop < type.hops; ++hop) {
    for (const auto& [key, answers] : Table(table)) {
      for (const auto& [answer, count] : answers) {
        Triple next = key;
        next[kObject - type.target] = answer;
        for (const auto& further : one_hop[next]) table[key].emplace(further.first, 1);
      }
    }
  }
  return table;
}

std::vector<Triple> RandomTriples(Random random, int entities, int relations, int count) {
  std::vector<Triple> triples(count);
  for (Triple& triple : triples) {
    for (const Slot slot : kSlots)
      triple[slot] = random.Below(slot == kRelation ? relations : entities);
  }
  return triples;
}

TEST(QueryType, ReadsWhatItWrites) {
  for (const char* name : {"sp_", "_po", "s_o", "s^_", "_^o", "^p_", "_p^", "s_^", "^_o", "sp_2",
                           "_po3", "s^_10", "_^o2"}) {
    EXPECT_EQ(QueryType::Parse(name).Name(), name);
  }
  EXPECT_EQ(QueryType::Parse("sp_1"), kObjectQuery);
  EXPECT_EQ(QueryType::Parse("_p^"), (QueryType{kSubject, kObject}));
}

TEST(QueryType, RefusesWhatHasNoMeaning) {
  for (const char* name : {"", "spo", "s__", "^^_", "sp"}) {
    EXPECT_FAILS(QueryType::Parse(name), "expected a query type (sp_ _po s_o");
  }
  for (const char* name : {"^p_2", "s_^2", "s_o2", "_p^2", "^_o2"}) {
    EXPECT_FAILS(QueryType::Parse(name), "only sp_ _po s^_ _^o take");
  }
  for (const char* name : {"sp_0", "sp_-1", "sp_2x", "sp_99999999999"}) {
    EXPECT_FAILS(QueryType::Parse(name), "1 or more hops");
  }
}

TEST(QueryIndex, HasTheSizesOfLibKge) {
  SKIP_WITHOUT_DATA();
  std::map<std::string, Graph> graphs;
  const std::vector<Row> rows = ReadTable(DataPath("kg/golden/index-sizes.tsv"));
  ASSERT_EQ(rows.size(), 73);
  for (const Row& row : rows) {
    const std::string& name = row.at("graph");
    SCOPED_TRACE(name + " " + row.at("query"));
    if (!graphs.contains(name)) {
      graphs[name] = LoadGraph(DataPath(name == "toy" ? "kg/golden/toy" : "kg/" + name), {}, 0);
    }
    const QueryIndex index(QueryType::Parse(row.at("query")), graphs[name].train);
    size_t largest = 0;
    for (int64_t i = 0; i < index.size(); ++i) largest = std::max(largest, index.Answers(i).size());
    EXPECT_EQ(index.size(), std::stoi(row.at("queries")));
    EXPECT_EQ(std::reduce(index.counts().begin(), index.counts().end()),
              std::stoi(row.at("answers_counted")));
    EXPECT_EQ(index.answers().size(), std::stoi(row.at("answers_distinct")));
    EXPECT_EQ(largest, std::stoi(row.at("largest_distinct")));
  }
  const std::vector<Triple>& freebase = graphs["fb15k-237"].train;
  EXPECT_EQ(QueryIndex(QueryType::Parse("sp_2"), freebase).answers().size(), 425'165);
  EXPECT_FAILS(QueryIndex(QueryType::Parse("s^_2"), freebase, 100'000'000),
               "hold 13048154 answers");
}

TEST(QueryIndex, IsTheSameWhateverItsTriplesWereSortedForBefore) {
  const auto triples = RandomTriples(Random(0, "graph"), 9, 4, 200);
  TripleSorter sorter(triples);
  Random random(0, "types");
  for (int i = 0; i < 500; ++i) {
    const QueryType type = kQueryTypes[random.Below(kQueryTypes.size())];
    const QueryIndex expected(type, triples);
    const QueryIndex found(type, sorter, 0);
    ASSERT_EQ(found.keys(), expected.keys());
    ASSERT_EQ(found.offsets(), expected.offsets());
    ASSERT_EQ(found.answers(), expected.answers());
    ASSERT_EQ(found.counts(), expected.counts());
  }
}

TEST(QueryIndex, AgreesWithAMapOnRandomGraphs) {
  for (int seed = 0; seed < 20; ++seed) {
    const auto triples = RandomTriples(Random(seed, "graph"), 1 + seed, 1 + seed % 4, 3 * seed);
    for (QueryType type : kQueryTypes) {
      for (; type.hops <= (type.CanHop() ? 4 : 1); ++type.hops) {
        SCOPED_TRACE(type.Name() + " seed " + std::to_string(seed));
        const QueryIndex index(type, triples);
        const Table expected = PlainIndex(type, triples);
        ASSERT_EQ(index.size(), expected.size());
        int64_t row = 0;
        for (const auto& [key, answers] : expected) {
          ASSERT_EQ(index.keys()[row], key);
          ASSERT_EQ(index.Find(key), row);
          ASSERT_EQ(index.Answers(row).size(), answers.size());
          size_t i = 0;
          for (const auto& [answer, count] : answers) {
            ASSERT_EQ(index.Answers(row)[i], answer);
            ASSERT_EQ(index.Counts(row)[i++], count);
          }
          ++row;
        }
        for (const Triple& triple : triples) {
          EXPECT_TRUE(std::ranges::binary_search(index.AnswersTo(triple), triple[type.target]));
        }
        EXPECT_TRUE(index.AnswersTo({99, 99, 99}).empty());
      }
    }
  }
}

TEST(QueryIndex, ForSomeQueriesHasAllTheirAnswersAndFewOthers) {
  const std::vector<Triple> triples = RandomTriples(Random(1, "triples"), 900, 200, 5000);
  const std::span<const Triple> queries = std::span(triples).first(10);
  for (const char* name : {"sp_", "s_o", "^p_", "_^o", "s^_2"}) {
    const QueryType type = QueryType::Parse(name);
    const QueryIndex whole(type, triples);
    const QueryIndex part = QueryIndex::For(queries, type, triples);
    for (const Triple& query : queries) {
      EXPECT_TRUE(std::ranges::equal(part.AnswersTo(query), whole.AnswersTo(query))) << name;
    }
    EXPECT_TRUE(part.answers().size() < whole.answers().size() / 5) << name;
  }
}

TEST(QueryIndex, RefusesAHugeIndexFromASample) {
  std::vector<Triple> star;
  for (int32_t leaf = 1; leaf <= 20'000; ++leaf)
    star.insert(star.end(), {{0, 0, leaf}, {leaf, 0, 0}});
  EXPECT_FAILS(QueryIndex(QueryType::Parse("sp_2"), star, 1 << 30),
               "would hold about 400040001 answers");
}

}  // namespace
}  // namespace hone::kge
