// kge-export and kge-predict, on models whose weights the test knows.

#include <algorithm>

#include "kge/name_cells.h"
#include "kge/sample_graphs.h"
#include "support/commands.h"
#include "support/testing.h"

namespace hone::kge {
namespace {

using namespace hone::testing;

constexpr int kWidth = 3;

class ModelTools : public ::testing::Test {
 protected:
  ModelTools() {
    WriteFile(dir_ / "facts.tsv", FormatFacts(RandomFacts(3, 20, 6, 300)));
    graph_ = LoadGraph(dir_ / "facts.tsv", {}, 0);
    Save();
  }

  void Save() {
    model_ = RandomDistMult(graph_, kWidth);
    WriteModel(model_, *OpenModelOutput(dir_ / "model"));
  }

  void ExpectFailure(const std::string& command, int status, const std::string& message) {
    EXPECT_EQ(ShellFails(dir_, command, status, message).out, "");
  }

  std::vector<Row> Predict(const std::string& arguments) {
    ShellOk(dir_, "kge-predict --use-gpu=no " + arguments + " >answers");
    return ReadTable(dir_ / "answers");
  }

  double Score(QueryType type, Triple triple) const {
    const int32_t entities = graph_.entity_count();
    const int32_t relations = graph_.relation_count();
    const Triple any = {entities, 2 * relations, entities + 1};
    if (type.HasWildcard()) triple[type.wildcard] = any[type.wildcard];
    if (type.target == kSubject) triple.relation += type.wildcard == kRelation ? 1 : relations;
    double score = 0;
    for (int i = 0; i < kWidth; ++i) {
      score += model_["entities"][triple.subject * kWidth + i] *
               model_["relations"][triple.relation * kWidth + i] *
               model_["entities"][triple.object * kWidth + i];
    }
    return score;
  }

  static bool Holds(const std::vector<Triple>& triples, QueryType type, Triple wanted) {
    return std::ranges::any_of(triples, [&](Triple triple) {
      if (type.HasWildcard()) triple[type.wildcard] = wanted[type.wildcard];
      return triple == wanted;
    });
  }

  const TempDir dir_;
  Graph graph_;
  Model model_;
};

TEST(NameCells, KeepNamesText) {
  const std::pair<const char*, const char*> cases[] = {{"New York", "New York"},
                                                       {"東京", "東京"},
                                                       {"007", "007"},
                                                       {"-1.5", "-1.5"},
                                                       {"+", "+"},
                                                       {"5\" disk", "5\" disk"},
                                                       {"a\tb\nc\\", R"(a\tb\nc\\)"},
                                                       {"\x1b[1m", "\\x1b[1m"},
                                                       {"\"a\"@en", R"("""a""@en")"},
                                                       {"=A1", "'=A1"},
                                                       {"-1+A1", "'-1+A1"},
                                                       {"'=A1", "''=A1"}};
  for (const auto& [name, cell] : cases) EXPECT_EQ(NameCells()(name), cell);
}

TEST_F(ModelTools, ExportsExactRowsAsTsv) {
  for (const std::string table : {"entities", "relations", "reciprocals"}) {
    const auto& names = table == "entities" ? graph_.entities : graph_.relations;
    const float* expected = model_[table == "entities" ? table : "relations"].data() +
                            (table == "reciprocals" ? names.size() * kWidth : 0);
    const std::string text = ShellOk(dir_, "kge-export --table=" + table + " model -").out;
    const std::vector<std::string_view> lines = Split(text, "\n");
    ASSERT_EQ(lines.size(), names.size());
    for (size_t row = 0; row < names.size(); ++row) {
      const std::vector<std::string_view> cells = Split(lines[row], "\t");
      ASSERT_EQ(cells.size(), 1 + kWidth);
      EXPECT_EQ(cells[0], names[row]);
      for (int i = 1; i <= kWidth; ++i) EXPECT_EQ(std::stof(std::string(cells[i])), *expected++);
    }
  }
}

TEST_F(ModelTools, NumPyReadsTheExport) {
  SKIP_UNLESS(HavePython("numpy"), "NumPy");
  graph_.entities[0] = "two\nlines\t#";
  Save();
  ShellOk(dir_, R"(kge-export model e.npy && kge-export model e.tsv && python3 -c '
import numpy
rows = [line.rstrip("\n").split("\t") for line in open("e.tsv")]
assert numpy.array_equal(numpy.load("e.npy"), numpy.float32([row[1:] for row in rows]))
assert open("e.names.txt").read().splitlines() == [row[0] for row in rows]')");
}

TEST_F(ModelTools, ExportsAnArchiveWithSafeKeys) {
  graph_.entities[0] = "New York%";
  Save();
  ShellOk(dir_,
          "kge-export model ark,scp:a.ark,a.scp && kge-export model b.ark && cmp a.ark b.ark");
  const std::string row(reinterpret_cast<const char*>(model_["entities"].data()),
                        kWidth * sizeof(float));
  EXPECT_TRUE(ReadFile(dir_ / "a.ark")
                  .starts_with(std::string("New%20York%25 \0BFV \4\3\0\0\0", 24) + row));
  EXPECT_TRUE(ReadFile(dir_ / "a.scp").starts_with("New%20York%25 a.ark:14\n"));
}

TEST_F(ModelTools, ExportDestroysNothing) {
  ExpectFailure("kge-export model facts.tsv", 255, "--overwrite");
  ExpectFailure("kge-export model ark:model", 255, "also an input");
  ExpectFailure("kge-export model out.csv", 1, "or else --format");
  ExpectFailure("kge-export --names=n model out.tsv", 1, "--names has no effect");
  ExpectFailure("kge-export --format=npy model -", 1, "needs --names");
  ExpectFailure("kge-export --names=facts.tsv model out.npy", 255, "--overwrite");
  EXPECT_EQ(dir_.List(), (std::vector<std::string>{"facts.tsv", "model"}));
}

TEST_F(ModelTools, NamesSurviveAveragingAndAreNoParameters) {
  EXPECT_EQ(ShellOk(dir_, "model-info model").Value("parameters"), (20 + 2 + 2 * 7) * kWidth);
  ShellOk(dir_, "model-average model model mean && cmp <(kge-export model -) <(kge-export mean -)");
  graph_.entities[0][0] = 'E';
  Save();
  ExpectFailure("model-average model mean mixed", 255, "graph.entities");
}

TEST_F(ModelTools, PredictsTheBestAnswersOfEveryType) {
  const std::vector<Triple> known = graph_.TriplesThrough(GraphSplit::kTest);
  const std::map<std::string, std::vector<Triple>> hidden_by = {
      {"known", known}, {"train", graph_.train}, {"none", {}}};
  const Triple seed = graph_.test[0];
  std::string queries = "Head,Relation,Tail\n";
  for (const QueryType type : kQueryTypes) {
    for (const Slot slot : kSlots) {
      queries += type.IsGiven(slot)    ? graph_.NamesIn(slot)[seed[slot]]
                 : slot == type.target ? "?"
                                       : "*";
      queries += slot == kObject ? '\n' : ',';
    }
  }
  WriteFile(dir_ / "queries.csv", queries);
  for (const auto& [hide, hidden] : hidden_by) {
    const std::vector<Row> rows =
        Predict("--top=15 --queries=queries.csv --hide=" + hide + " model");
    auto row = rows.begin();
    for (const QueryType type : kQueryTypes) {
      SCOPED_TRACE(hide + " " + type.Name());
      const std::vector<std::string>& names = graph_.NamesIn(type.target);
      std::multimap<double, Triple, std::greater<>> ranked;
      Triple triple = seed;
      for (triple[type.target] = 0; triple[type.target] < std::ssize(names);
           ++triple[type.target]) {
        if (!Holds(hidden, type, triple)) ranked.emplace(Score(type, triple), triple);
      }
      int rank = 0;
      for (const auto& [score, answer] : ranked) {
        if (++rank > 15) break;
        ASSERT_NE(row, rows.end());
        EXPECT_EQ(row->at(std::array{"subject", "relation", "object"}[type.target]),
                  names[answer[type.target]]);
        EXPECT_EQ(row->at("rank"), std::to_string(rank));
        EXPECT_NEAR(std::stod(row->at("score")), score, 1e-4);
        EXPECT_EQ(row++->at("known"), Holds(known, type, answer) ? "yes" : "no");
      }
    }
    EXPECT_EQ(row, rows.end());
  }
}

TEST_F(ModelTools, FindsTheFewBestAmongManyCandidates) {
  WriteFile(dir_ / "facts.tsv", FormatFacts(RandomFacts(3, 500, 6, 3000)));
  graph_ = LoadGraph(dir_ / "facts.tsv", {}, 0);
  Save();
  std::string with_gaps;
  for (size_t id = 0; id < graph_.entities.size(); ++id) {
    if (id % 50 != 7) with_gaps += graph_.entities[id] + "\n";
  }
  WriteFile(dir_ / "candidates", with_gaps);
  for (const std::string arguments : {"model e1 r2", "--candidates=candidates model e2 r1"}) {
    std::vector<Row> expected = Predict("--top=500 " + arguments);
    ASSERT_GT(expected.size(), 400);
    expected.resize(5);
    EXPECT_EQ(Predict("--top=5 " + arguments), expected);
  }
}

TEST_F(ModelTools, TakesAQueryInEveryWay) {
  const std::vector<Row> expected = Predict("model e1 r2 _");
  ASSERT_EQ(expected.size(), 10);
  for (const char* arguments :
       {"model e1 r2", "model e1 r2 '?'", "--type=sp_ model e1 r2 e5",
        "--queries='echo e1,r2, |' model", "--queries=- model <<<$'tail;note;rel;head\\n?;x;r2;e1'",
        "--queries=- model <<<$'relation,subject\\nr2,e1'",
        "--type=sp_ --queries=- model <<<$'e1\\tr2'"}) {
    EXPECT_EQ(Predict(arguments), expected) << arguments;
  }
  EXPECT_EQ(Predict("--hide=none --type=_p^ --queries=- model <<<r2"),
            Predict("--hide=none model _ r2 ^"));
  EXPECT_LT(Predict("--top=99 --type=sp_3 model e1 r2").size(),
            Predict("--top=99 model e1 r2").size());

  const std::string best = expected[0].at("object");
  WriteFile(dir_ / "more.csv", best + ",e1,r2\n");
  EXPECT_EQ(Predict("--graph=more.csv --columns=osp model e1 r2")[0].at("object"),
            expected[1].at("object"));

  WriteFile(dir_ / "candidates", fmt::format("{0}\r\n\n{1}\n{0}", expected[7].at("object"), best));
  const std::vector<Row> among = Predict("--candidates=candidates model e1 r2");
  ASSERT_EQ(among.size(), 2);
  EXPECT_EQ(among[0], expected[0]);
  EXPECT_EQ(among[1].at("score"), expected[7].at("score"));
}

TEST_F(ModelTools, PredictTakesAnySpellingOfAName) {
  graph_.entities[0] = "Zoe\u0308";
  graph_.entities[1] = "Jos\u00e9 K";
  Save();
  WriteFile(dir_ / "candidates", "Jose\u0301\u00a0K\u00a0\n");
  const Row answer = Predict("--hide=none --candidates=candidates model Zo\u00eb r0 _").at(0);
  EXPECT_EQ(answer.at("subject"), graph_.entities[0]);
  EXPECT_EQ(answer.at("object"), graph_.entities[1]);
  ExpectFailure("kge-predict model $(printf 'Zo\\353') r0 _", 255, "the model has no entity");
}

TEST_F(ModelTools, PredictExplainsAMistake) {
  graph_.entities[0] = "Marie_Curie";
  graph_.entities[1] = "Jean\u2013Paul";
  Save();
  ExpectFailure("kge-predict model Jean-Paul r0 _", 255, "Names that look alike may differ");
  ExpectFailure("kge-predict model 'marie curry' r0 _", 255, "did you mean \"Marie_Curie\"?");
  ExpectFailure("kge-predict model Curie r0 _", 255, "did you mean \"Marie_Curie\"?");
  ExpectFailure("kge-predict model r0 Marie_Curie _", 255, "that is a relation");
  ExpectFailure("printf 'Marie_Curie,r0,?\\n?,r0,nobody' | kge-predict --queries=- model", 255,
                "line 2: the model has no entity \"nobody\"");
  ExpectFailure("kge-predict model _ r0 _", 255, "with one _ or ?");
  ExpectFailure("kge-predict model", 1, "either a query");
  ExpectFailure("kge-predict --columns=sop model e1 r0", 1, "without --graph");
}

TEST_F(ModelTools, DataToolsLoadNoComputeLibrary) {
  const std::string libraries = ShellOk(dir_, "ldd $(command -v kge-prepare kge-export)").out;
  EXPECT_NE(libraries.find("libz"), std::string::npos);
  EXPECT_EQ(libraries.find("blas"), std::string::npos);
  EXPECT_EQ(libraries.find("cuda"), std::string::npos);
}

}  // namespace
}  // namespace hone::kge
