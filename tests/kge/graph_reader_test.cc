#include <filesystem>

#include "base/random.h"
#include "kge/prepare.h"
#include "kge/sample_graphs.h"
#include "support/testing.h"

namespace hone::kge {
namespace {

using namespace hone::testing;

class GraphReader : public ::testing::Test {
 protected:
  // As the file has them.
  Facts Read(const std::string& text, const GraphOptions& options = {}, const char* name = "g") {
    WriteFile(dir_ / name, text);
    return FactsOf(ReadRawGraph({{dir_ / name}}, options).graph, GraphSplit::kTrain);
  }

  std::string Folder(const std::string& name, const std::map<std::string, std::string>& files) {
    std::filesystem::create_directory(dir_ / name);
    for (const auto& [file, text] : files) WriteFile((dir_ / name) + '/' + file, text);
    return dir_ / name;
  }

  const TempDir dir_;
  const Facts facts_ = RandomFacts(1, 30, 4, 120);
};

TEST_F(GraphReader, ReadsEveryLayoutAlike) {
  const std::pair<std::string, std::string> layouts[] = {
      {"", "S\tP\tO\n"},
      {"\xef\xbb\xbf", "S\tP\tO\r\n"},
      {"", "S\tP\tO\r"},
      {"\n \n", "\t S \tP\tO\t\n\n"},
      {"", "S,P,O\n,,\n"},
      {"\u00a0\n", "\u3000S\u00a0 ,\"P\u200b\",O \u202f\n\u00a0,,\n"},
      {"head\u00a0,tail\u00a0,relation\u00a0\n", "S,O,P\n"},
      {"", "S, P, O,\n"},
      {"", "S  P O\n"},
      {"", "S|P|O\n"},
      {"", "\"S\"\t\"P\"\t\"O\"\n"},
      {"sep=;\n", "\"S\";\"P\";\"O\"\r\n"},
      {"# made on Monday\n", "S,P,O\n#done\n"},
      {"Subject;Predicate;Object\n", "S;P;O\n"},
      {"#head\trelation\ttail\n", "S\tP\tO\n"},
      {"source,target,Edge Type\n", "S,O,P\n"},
      {",tail_id,rel,head_id,weight\n", "7,O,P,S,\n"},
      {":START_ID,:END_ID,:TYPE\n", "S,O,P\n"},
      {"s,p,o\n", "S,P,O\ns,p,o\n"},
      {"# RDF\n\n", "<S> <P> <O> .\n"},
      {"", "<S>\t<P>\t<O>\t. # why\r\n"},
      {"", "<S><P><O>.\n"}};
  for (const auto& [top, row] : layouts) {
    EXPECT_EQ(Read(top + FormatFacts(facts_, row)), facts_) << top << row;
  }
}

TEST_F(GraphReader, FollowsItsOptions) {
  const auto read = [&](const std::string& top, const char* row, const GraphOptions& options) {
    return Read(top + FormatFacts(facts_, row), options);
  };
  for (const char* columns : {"sop", "htr", "1,3,2", "subject,object,relation", "s,o,p"}) {
    EXPECT_EQ(read("", "S,O,P\n", {.columns = columns}), facts_) << columns;
  }
  EXPECT_EQ(read("", "1,P,S,x,O\n", {.columns = "-ps-o"}), facts_);
  EXPECT_EQ(read("Gene,drug,n,effect\n", "O,S,1,P\n", {.columns = "drug,effect,gene"}), facts_);
  EXPECT_EQ(read("drug,effect,gene\n", "S,P,O\n", {.header = true}), facts_);
  EXPECT_EQ(read("Report,,\n\nof May\n", "S,P,O\n", {.skip_lines = 3}), facts_);
  EXPECT_EQ(read("", "S:P:O\n", {.delimiter = ":"}), facts_);
  EXPECT_EQ(Read("s,p,o\n", {.header = false}), (Facts{{"s", "p", "o"}}));
  EXPECT_EQ(Read("\"a\",\"b,c\n", {.quotes = false}), (Facts{{"\"a\"", "\"b", "c"}}));
  EXPECT_FAILS(Read("a,b,c\n", {.columns = "spp"}), "--columns: expected an order");
  EXPECT_FAILS(Read("a,b,c\n", {.columns = "1,1,2"}), "three different columns");
  EXPECT_FAILS(Read("a,b,c\n", {.columns = "1,2,4"}), "line 1: expected 4 fields");
  EXPECT_FAILS(Read("a,b,c\n", {.columns = "a,b,z"}), "the column \"z\"");
  EXPECT_FAILS(Read("s,p,o\n", {.columns = "o,p,s"}), "give column numbers");
  EXPECT_FAILS(Read("<a> <b> <c> .\n", {.header = true}), "have no effect");
}

TEST_F(GraphReader, KeepsNamesAsText) {
  const Facts facts = {{"007", "is a", "7"},
                       {"7.0", "is a", "東京"},
                       {"#tag", "is a", "a, b; c"},
                       {"\"Weird Al\" Yankovic", "is a", "5\" disk"},
                       {"NA", "is a", "\"x\"@en"}};
  EXPECT_EQ(Read(FormatFacts(facts)), facts);
}

TEST_F(GraphReader, JoinsTheSpellingsOfANameInATable) {
  const std::string first = "Zoe\u0308\u00a0K";
  const Facts expected = {{first, "n\u00e9", "a b"}, {first, "n\u00e9", "NA"}, {"a b", "r", first}};
  EXPECT_EQ(Read(first + ",n\u00e9,a b\nZo\u00eb K,ne\u0301,NA\na\u00a0b,r,Zoe\u0308 K\n"),
            expected);
  EXPECT_EQ(Read("a\u00a0b,r,a b\n"), (Facts{{"a\u00a0b", "r", "a\u00a0b"}}));
  EXPECT_FAILS(Read("a,r,b\na,r,\u00a0\n"), "line 2: expected an object");
  const Facts unlike = {{"x\u00b2", "r", "x2"}, {"Zo\u00eb", "r", "Zoe"}};
  EXPECT_EQ(Read(FormatFacts(unlike)), unlike);
}

TEST_F(GraphReader, TakesAVeryLongNameByItsBytes) {
  const std::string start(1024, 'a');
  const Facts facts = {{start + "\u00e9", "r", start + "e\u0301"}};
  EXPECT_EQ(Read(FormatFacts(facts)), facts);
}

TEST_F(GraphReader, SplitsAlikeInEverySpelling) {
  const auto load = [&](const char* row) {
    WriteFile(dir_ / "g", FormatFacts(facts_, row));
    return LoadGraph(dir_ / "g", {}, 0);
  };
  EXPECT_EQ(load("S\u00e9,P,O\u00e9\n").test, load("Se\u0301,P,O\u00e9\n").test);
}

TEST_F(GraphReader, KeepsApartTheSpellingsThatAFormatDoes) {
  EXPECT_EQ(Read("<\u00e9> <p> <e\u0301> .\n"), (Facts{{"\u00e9", "p", "e\u0301"}}));
  const std::string ids = Folder("ids", {{"entity_ids.del", "0\t\u00e9\n1\te\u0301\n"},
                                         {"relation_ids.del", "0\tp\n"},
                                         {"train.del", "0\t0\t1\n"}});
  EXPECT_EQ(LoadGraph(ids, {}, 0).entity_count(), 2);
}

TEST_F(GraphReader, ReadsBackAnyQuotedName) {
  const char* const pieces[] = {"a", " ", ",", ";", "\t", "\"", "é", "#", "\\", "'", "0"};
  for (int seed = 0; seed < 60; ++seed) {
    Random random(seed, "names");
    const char delimiter = ",;\t"[seed % 3];
    Facts facts(5);
    std::string text = fmt::format("head{0}relation{0}tail\n", delimiter);
    for (Fact& fact : facts) {
      for (std::string& name : fact) {
        name.append("x");
        for (int i = 0; i < 4; ++i) name += pieces[random.Below(std::size(pieces))];
        name += 'y';
        text += '"';
        for (const char letter : name) text.append(letter == '"' ? 2 : 1, letter);
        text += {'"', &name == &fact.back() ? '\n' : delimiter};
      }
    }
    EXPECT_EQ(Read(text), facts) << text;
  }
  EXPECT_EQ(Read("b,r,\"two\r\nlines\"\n"), (Facts{{"b", "r", "two\nlines"}}));
}

TEST_F(GraphReader, NamesTheLineOfWhatIsAmbiguous) {
  const std::pair<std::string, std::string> cases[] = {
      {"a\tr\tb\n\nb\tr\n", "g, line 3: expected 3 fields between tabs, found 2"},
      {"a,r,b\nWashington, D.C.,r,b\n", "g, line 2: expected 3 fields between commas, found 4"},
      {"a,r,b,1\n", "choose three columns with --columns"},
      {"s,p,o,weight\na,r,b,1\na,rb,1\n", "line 3: expected 4 fields"},
      {"a,r,b\na,,b\n", "line 2: expected a relation in column 2"},
      {"a,r,b\n\"a,r,b\nc,r,d\n", "line 2: expected a quoted field to end"},
      {"a,r,b\n\"a,r,b\nc\",r,d\n", "line 2: the quoted name"},
      {"a,b;r;c,d\n", "line 1: both ',' and ';'"},
      {"My facts\na,r,b\n", "--skip-lines=1"},
      {"My knowledge graph\na\tr\tb\n", "line 2: expected 3 fields between spaces"},
      {"a,r,b\n# one, two, three\n", "line 2: \"# one, two, three\" may be a comment"},
      {"a,r,b\ncaf\xe9,r,b\n", "line 2: expected UTF-8"},
      {std::string("\xff\xfe"
                   "a\0,\0",
                   6),
       "line 1: expected UTF-8"},
      {"head_id,head_name,rel,tail\n", "choose with --columns"},
      {"s,p,o\na,p,b\n", "line 2: the first row looks like a header"},
      {"source,verbs,target\na,r,b\n", "line 1: no name of"},
      {"drug,effect,gene\n" + FormatFacts(facts_, "S,P,O\n"), "line 1: no name of"},
      {"s,p,o\n", "expected triples, found none"},
      {"<a> <r> <b> .\n<a> <r> <b>\n", "line 2: expected N-Triples with a full stop"},
      {"<a> <r> <b> .\n<a> <r> <b> <g> .\n", "line 2: expected N-Triples with a full stop"},
      {"<a> <r> <b> .\n<a> <r> \"\\u12\" .\n", "line 2: expected N-Triples with a valid escape"},
      {"<a> <r> <b> .\n\"a\" <r> <b> .\n", "line 2: expected N-Triples with an <IRI>"}};
  for (const auto& test : cases) EXPECT_FAILS(Read(test.first), test.second) << test.first;
}

TEST_F(GraphReader, AsksAboutSwappedColumns) {
  EXPECT_FAILS(Read(FormatFacts(facts_, "S,O,P\n")), "give --columns=sop");
  EXPECT_FAILS(Read(FormatFacts(facts_, "P,S,O\n")), "give --columns=pso");
  EXPECT_FAILS(Read(FormatFacts(facts_, "user S,item O,P\n")), "give --columns=sop");
  EXPECT_EQ(Read(FormatFacts(facts_, "user S,P,item O\n")).size(), facts_.size());
  EXPECT_EQ(Read(FormatFacts(facts_, "S,O,P\n"), {.columns = "spo"}).size(), facts_.size());
  const std::string folder =
      Folder("mixed", {{"train.txt", FormatFacts(facts_)}, {"test.txt", "e1\te2\tr0\n"}});
  EXPECT_FAILS(LoadGraph(folder, {}, 0), "test.txt: the columns look swapped");
}

TEST_F(GraphReader, TellsTheOrderOfRealGraphs) {
  SKIP_WITHOUT_DATA();
  for (const std::string name : {"nations", "kinship", "umls", "codex-s"}) {
    const Graph graph = LoadGraph(DataPath("kg/" + name), {}, 0);
    Facts ids;
    for (const auto [subject, relation, object] : graph.train) {
      ids.push_back({std::to_string(subject), std::to_string(relation), std::to_string(object)});
    }
    EXPECT_EQ(Read(FormatFacts(ids)), ids) << name;
    EXPECT_FAILS(Read(FormatFacts(FactsOf(graph, GraphSplit::kTrain), "S\tO\tP\n")), "=sop")
        << name;
  }
}

TEST_F(GraphReader, ReadsTheTermsOfNTriples) {
  const std::string text = R"(_:b.1 <p> _:c.
<\u00e9> <p> "a \"b\" # \U0001F600\uD83D\uDE00\n"@en-GB.
<s> <p> "1"^^<int> .
<s> <p> "1"^^<http://www.w3.org/2001/XMLSchema#string> .
)";
  EXPECT_EQ(Read(text, {}, "g.nt"), (Facts{{"_:b.1", "p", "_:c"},
                                           {"é", "p", "\"a \"b\" # 😀😀\n\"@en-GB"},
                                           {"s", "p", "\"1\"^^<int>"},
                                           {"s", "p", "\"1\""}}));
}

TEST_F(GraphReader, ReadsFoldersOfIdsLikeFoldersOfNames) {
  const Graph expected =
      LoadGraph(Folder("names", {{"train.txt", "New York\tin\tUS\nb\tnear\tNew York\n"},
                                 {"valid.txt", "b\tin\tUS\n"},
                                 {"test.txt", "c\tin\tb\n"}}),
                {}, 0);
  EXPECT_EQ(expected.entities, (std::vector<std::string>{"New York", "US", "b", "c"}));
  const std::string other =
      Folder("other", {{"kb_Train.CSV", "s,p,o\nNew York,in,US\nb,near,New York\n"},
                       {"dev.tsv", "b\tin\tUS"},
                       {"test.nt", "<c> <in> <b> ."},
                       {"test_negatives.txt", "c\tin\tc\n"}});
  const std::string libkge = Folder(
      "libkge",
      {{"dataset.yaml",
        "dataset:\n  files.test.filename: 'held.del'\n  files.train.size: 2\n  num_entities: 4\n"},
       {"entity_ids.del", "0\tc\n1\tb\n2\tUS\n3\tNew York\r\n"},
       {"relation_ids.del", "0\tnear\n1\tin\n"},
       {"train.del", "3\t1\t2\t9\n1\t0\t3\n"},
       {"train.txt", "not read"},
       {"valid.del", "1\t1\t2\n"},
       {"held.del", "0\t1\t1\n"}});
  const std::string openke =
      Folder("openke", {{"entity2id.txt", "4\nc\t0\nb\t1\nUS\t2\nNew York\t3\n"},
                        {"relation2id.txt", "2\nnear 0\nin 1\n"},
                        {"train2id.txt",
                         "\xef\xbb\xbf"
                         "2\r\n3 2 1\r\n1 3 0\r\n"},
                        {"valid2id.txt", "1\n1 2 1\n\n"},
                        {"test2id.txt", "1\n0 1 1\n"}});
  for (const std::string& folder : {other, libkge, openke}) {
    EXPECT_EQ(LoadGraph(folder, {}, 0), expected) << folder;
  }
  EXPECT_FAILS(LoadGraph(openke, {.columns = "sop"}, 0), "have no effect");

  const auto fails = [&](const std::string& folder, const char* file, const char* text,
                         const char* message) {
    const std::string before = ReadFile(folder + file);
    WriteFile(folder + file, text);
    EXPECT_FAILS(LoadGraph(folder, {}, 0), message);
    WriteFile(folder + file, before);
  };
  fails(openke, "/test2id.txt", "2\n0 1 1\n", "expected 2 rows, as line 1 says, found 1");
  fails(openke, "/test2id.txt", "1\n0 1 2\n", "test2id.txt, line 2: expected an id that");
  fails(openke, "/relation2id.txt", "2\nin 0\nin 1\n", "line 3: the id or the name");
  fails(libkge, "/train.del", "3\t1\t2\n", "expected 2 rows, as dataset.yaml says");
  fails(libkge, "/valid.del", "1\t1.5\t2\n", "valid.del, line 1: expected a whole number");
  ShellOk(dir_, "touch 'libkge/true |'");
  fails(libkge, "/dataset.yaml", "files.test.filename: true |\n", "expected the file");
  const std::string too_long = "files.test.filename: " + std::string(300, 'a');
  fails(libkge, "/dataset.yaml", too_long.c_str(), "expected the file");
}

TEST_F(GraphReader, TellsAMarginFromAMissingSubject) {
  EXPECT_EQ(Read(",a,r,b\n,b,r,a\n"), (Facts{{"a", "r", "b"}, {"b", "r", "a"}}));
  EXPECT_FAILS(Read("a,born in,b\n,born in,Paris, France\n"), "line 2: expected 3 fields");
}

TEST_F(GraphReader, RefusesAnUnclearFolder) {
  EXPECT_FAILS(LoadGraph(Folder("a", {{"facts.txt", "a,r,b"}}), {}, 0),
               "expected a folder with train");
  EXPECT_FAILS(LoadGraph(Folder("b", {{"test.txt", "a,r,b"}}), {}, 0), "expected a train split");
  EXPECT_FAILS(LoadGraph(Folder("c", {{"train.txt", ""}, {"train.csv", ""}}), {}, 0),
               "could be the train");
}

}  // namespace
}  // namespace hone::kge
