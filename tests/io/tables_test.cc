#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "io/archive_writer.h"
#include "io/table_reader.h"
#include "support/kaldi.h"

namespace hone {
namespace {

using namespace hone::testing;
using Form = CompressedMatrix::Form;

template <class Value>
using Table = std::vector<std::pair<std::string, Value>>;

std::string Format(const std::string& name) { return DataPath("speech/formats/" + name); }

template <class Value>
Table<Value> ReadAll(const std::string& rspecifier, Value (*read)(KaldiReader&)) {
  Table<Value> table;
  for (TableReader reader(rspecifier, read); reader.Next();) {
    table.emplace_back(reader.key(), reader.value());
  }
  return table;
}

template <class Value, class Write>
void WriteAll(const std::string& wspecifier, const Table<Value>& table, Write write) {
  ArchiveWriter archive(WriteSpecifier::Parse(wspecifier));
  for (const auto& entry : table) {
    archive.Write(entry.first, [&](KaldiWriter& writer) {
      writer.Mark();
      write(writer, entry.second);
    });
  }
  archive.Commit();
}

// Text has seven digits, and decompression is exact to the rounding of the largest value.
void ExpectClose(const Table<DenseMatrix>& found, const Table<DenseMatrix>& expected) {
  ASSERT_EQ(found.size(), expected.size());
  for (size_t i = 0; i < found.size(); ++i) {
    const auto& [key, matrix] = expected[i];
    EXPECT_EQ(found[i].first, key);
    ASSERT_EQ(found[i].second.rows, matrix.rows) << key;
    ASSERT_EQ(found[i].second.cols, matrix.cols) << key;
    float largest = 0;
    for (const float value : matrix.values) largest = std::max(largest, std::abs(value));
    for (size_t j = 0; j < matrix.values.size(); ++j) {
      ASSERT_NEAR(found[i].second.values[j], matrix.values[j], 1e-6 * largest) << key;
    }
  }
}

DenseMatrix RandomMatrix(int rows, int cols, Random& random) {
  DenseMatrix matrix = {rows, cols};
  for (int i = 0; i < rows * cols; ++i) matrix.values.push_back(random.Normal() + i % cols);
  return matrix;
}

class Tables : public ::testing::Test {
 protected:
  std::string Save(const std::string& name, std::string_view bytes) {
    WriteFile(dir_ / name, bytes);
    return dir_ / name;
  }
  std::string Piped(std::string_view bytes) { return "cat " + Save("piped", bytes) + " |"; }

  // The paths in the reference scripts are relative.
  std::string Script(const std::string& name) {
    return "scp:sed 's#formats/#" + Format("") + "#' " + Format(name) + " |";
  }

  template <class Value, class Write>
  void ExpectExactCopies(const std::string& name, Value (*read)(KaldiReader&), Write write) {
    WriteAll("ark:" + dir_ / "b", ReadAll(Format(name + ".ark"), read), write);
    EXPECT_EQ(ReadFile(dir_ / "b"), ReadFile(Format(name + ".ark"))) << name;
    for (const char* from : {".ark", ".txt"}) {
      WriteAll("ark,t:" + dir_ / name + from, ReadAll(Format(name + from), read), write);
      EXPECT_EQ(ReadFile(dir_ / name + from), ReadFile(Format(name + ".txt"))) << name << from;
    }
  }

  TempDir dir_;
};

TEST_F(Tables, BinaryMatricesAgreeWithKaldisText) {
  SKIP_WITHOUT_DATA();
  for (const std::string name : {"fm", "dm", "cm", "cm2", "cm3", "cm-auto", "mixed"}) {
    SCOPED_TRACE(name);
    const auto text = ReadAll("ark:" + Format(name + ".txt"), ReadMatrix);
    EXPECT_GE(text.size(), 2u);
    ExpectClose(ReadAll("ark,bg:" + Format(name + ".ark"), ReadMatrix), text);
  }
  EXPECT_EQ(ReadAll(Format("empty.ark"), ReadMatrix), (Table<DenseMatrix>{{"empty", {}}}));
  const auto single = [&](const std::string& name) {
    return ReadAll(Save("single.scp", "key " + Format(name)), ReadMatrix);
  };
  ExpectClose(single("single.mat"), single("single.mat.txt"));
}

TEST_F(Tables, CopiesAreExact) {
  SKIP_WITHOUT_DATA();
  ExpectExactCopies("fm", ReadMatrix, WriteMatrix);
  ExpectExactCopies("fv", ReadVector, WriteVector);
}

TEST_F(Tables, CompressionGivesKaldisBytes) {
  SKIP_WITHOUT_DATA();
  const auto matrices = ReadAll(Format("fm.ark"), ReadMatrix);
  const std::pair<std::string, std::optional<Form>> cases[] = {{"cm.ark", Form::kColumnKnots},
                                                               {"cm2.ark", Form::kTwoBytes},
                                                               {"cm3.ark", Form::kOneByte},
                                                               {"cm-auto.ark", {}}};
  for (const auto& test : cases) {
    WriteAll("ark:" + dir_ / test.first, matrices, [&](KaldiWriter& out, const DenseMatrix& dense) {
      WriteAnyMatrix(out, test.second ? Compress(dense, *test.second) : Compress(dense));
    });
    EXPECT_EQ(ReadFile(dir_ / test.first), ReadFile(Format(test.first))) << test.first;
  }
}

TEST_F(Tables, CompressionKeepsValuesToHalfAStep) {
  Random random(1, "matrices");
  for (int trial = 0; trial < 60; ++trial) {
    const DenseMatrix matrix = RandomMatrix(1 + random.Below(50), 1 + random.Below(40), random);
    for (const auto& [form, steps] :
         {std::pair(Form::kColumnKnots, 63), {Form::kTwoBytes, 65535}, {Form::kOneByte, 255}}) {
      const CompressedMatrix compressed = Compress(matrix, form);
      const DenseMatrix back = ToDense(compressed);
      for (size_t i = 0; i < matrix.values.size(); ++i) {
        ASSERT_NEAR(back.values[i], matrix.values[i], 0.52 * compressed.range / steps);
      }
    }
  }
  EXPECT_EQ(ToDense(Compress({9, 1, std::vector(9, 3.0f)})).values, std::vector(9, 3.0f));
  EXPECT_FAILS(Compress({1, 3, {0, NAN, 1}}), "not finite");
  EXPECT_FAILS(Compress({1, 2, {0, INFINITY}}), "not finite");
}

TEST_F(Tables, ScriptsHoldOffsetsRangesAndPipes) {
  SKIP_WITHOUT_DATA();
  const auto matrices = ReadAll(Format("fm.ark"), ReadMatrix);
  EXPECT_EQ(ReadAll(Script("fm.scp"), ReadMatrix), matrices);
  ExpectClose(ReadAll(Script("fm-text.scp"), ReadMatrix), matrices);
  ExpectClose(ReadAll(Script("ranges.scp"), ReadMatrix), ReadAll(Format("ranges.txt"), ReadMatrix));
  for (const auto& [rest, problem] : {std::pair(":6[0:15]", "expected a range within [0:11,0:3]"),
                                      {":6[:,0:4]", "expected a range"},
                                      {":6[3:2]", "expected a range"},
                                      {":9999", "expected an offset up to 282"},
                                      {"", "needs its offset"}}) {
    const std::string script = Save("bad.scp", "a " + Format("fm.ark") + rest + "\n");
    EXPECT_FAILS(ReadAll("scp:" + script, ReadMatrix), problem);
    EXPECT_TRUE(ReadAll("scp,p:" + script, ReadMatrix).empty());
  }
  const std::string failing = "a cat " + Format("single.mat") + "; false |";
  EXPECT_FAILS(ReadAll(Save("bad.scp", failing), ReadMatrix), "failed with status 1");
  EXPECT_FAILS(ReadAll(Save("bad.scp", "a\n"), ReadMatrix), "expected a line with a key");
  EXPECT_FAILS(ReadAll(Format("single.mat"), ReadMatrix), "a single object without a key");
}

TEST_F(Tables, NamesFollowKaldisRules) {
  EXPECT_EQ(ReadName::Parse("").source, "-");
  EXPECT_EQ(ReadName::Parse("a:b:12345678901").offset, 12345678901u);
  EXPECT_EQ(ReadName::Parse("a:1b").source, "a:1b");
  EXPECT_FALSE(ReadSpecifier::Parse("copy-feats scp:a ark:- |").script);
  for (const char* name : {"| cat", " a", "a ", "a|b", "ark:a", "s,scp:a"}) {
    EXPECT_FAILS(ReadName::Parse(name), "expected the name of a file") << name;
  }
  for (const char* name : {"cat |", "a:1", "ark:a"}) EXPECT_FAILS(ParseWriteName(name), "expected");
  const ReadSpecifier specifier = ReadSpecifier::Parse("t,s,scp,cs,o,no,bg:cat a:b |");
  EXPECT_TRUE(specifier.script && specifier.sorted && specifier.called_sorted);
  EXPECT_FALSE(specifier.once || specifier.permissive);
  EXPECT_EQ(specifier.name.source, "cat a:b |");
  for (const char* text : {"ark,x:a", "ark,scp:a", "ark:a "}) {
    EXPECT_FAILS(ReadSpecifier::Parse(text), "expected") << text;
  }
}

TEST_F(Tables, TextMayBeTyped) {
  const auto matrices = ReadAll(Save("m",
                                     "\xef\xbb\xbf"
                                     "a\t[1 2; +3 -INF]\r\n\r\nb []"),
                                ReadMatrix);
  EXPECT_EQ(matrices, (Table<DenseMatrix>{{"a", {2, 2, {1, 2, 3, -INFINITY}}}, {"b", {}}}));
  EXPECT_EQ(ReadAll(Save("w", "a one  two\r\nb\nc three"), ReadWords),
            (Table<std::vector<std::string>>{{"a", {"one", "two"}}, {"b", {}}, {"c", {"three"}}}));
  EXPECT_FAILS(ReadAll(Save("w", "a one two\n"), ReadWord), "key a, offset 9: expected one word");
  EXPECT_FAILS(ReadAll(Save("m", "a [ 1 2\n3 ]"), ReadMatrix), "a row of 2 values, found 1");
  EXPECT_FAILS(ReadAll(Save("m", "a [ 1,5 ]"), ReadMatrix), "a real number, found \"1,5\"");
}

TEST_F(Tables, KaldisEmptyCompressedMatrixDoesNotHideTheRest) {
  const std::string bytes = std::string("a \0BCM ", 7) + std::string(20, '\0') + "b [ 1 ]\n";
  EXPECT_EQ(ReadAll(Save("m", bytes), ReadMatrix),
            (Table<DenseMatrix>{{"a", {}}, {"b", {1, 1, {1}}}}));
}

TEST_F(Tables, LookUpsInAnyOrderFindEveryKey) {
  Random random(2, "matrices");
  Table<DenseMatrix> table;
  for (int i = 0; i < 30; ++i)
    table.emplace_back(std::to_string(i), RandomMatrix(i + 1, 300, random));
  const std::string archive = dir_ / "m.ark";
  WriteAll("ark,scp:" + archive + "," + dir_ / "m.scp", table, WriteMatrix);
  for (const std::string& from : {archive, dir_ / "m.scp", "ark:cat " + archive + " |"}) {
    TableLookup lookup(from, ReadMatrix);
    for (int i = 0; i < 100; ++i) {
      const auto& [key, matrix] = table[random.Below(table.size())];
      ASSERT_NE(lookup.Find(key), nullptr);
      EXPECT_EQ(*lookup.Find(key), matrix) << from;
    }
    EXPECT_EQ(lookup.Find("absent"), nullptr);
  }
}

TEST_F(Tables, LookUpsHoldOptionsToTheirPromises) {
  const std::string words = Piped("a 1\nc 3\nd 4\ne damaged entry\n");
  TableLookup sorted("ark,s,cs:" + words, ReadWord);
  EXPECT_EQ(sorted.Find("b"), nullptr);
  EXPECT_EQ(*sorted.Find("c"), "3");
  EXPECT_EQ(*sorted.Find("d"), "4");
  EXPECT_FAILS(sorted.Find("a"), "promises look-ups in order");
  TableLookup once("ark,o:" + words, ReadWord);
  EXPECT_EQ(*once.Find("c"), "3");
  EXPECT_EQ(*once.Find("a"), "1");
  EXPECT_FAILS(once.Find("c"), "one look-up of each key");
  EXPECT_FAILS(TableLookup("ark:" + words, ReadWord).Find("b"), "the last whole entry is d");
  EXPECT_EQ(TableLookup("ark,p:" + words, ReadWord).Find("b"), nullptr);
  EXPECT_FAILS(TableLookup("ark,s:" + Save("w", "b 1\na 2\n"), ReadWord).Find("c"), "sorted keys");
  EXPECT_FAILS(TableLookup(Save("w", "a 1\na 2\n"), ReadWord).Find("c"), "each key once");
}

TEST_F(Tables, AScriptCanNameAFileToWriteForEachKey) {
  const std::string script = Save("s.scp", "a " + dir_ / "a.vec\n");
  const Table<std::vector<float>> table = {{"a", {1, 2}}, {"b", {3}}};
  WriteAll("scp,p:" + script, table, WriteVector);
  EXPECT_EQ(ReadAll(script, ReadVector), Table<std::vector<float>>{table[0]});
  EXPECT_FAILS(WriteAll("scp:" + script, table, WriteVector), "a line for the key \"b\"");
}

TEST_F(Tables, FlushingPassesEachEntryOn) {
  // The command ends, and its mark appears, once it has had a whole line.
  const std::string command = "| head -n 1 >" + dir_ / "line; touch " + dir_ / "done";
  ArchiveWriter writer(WriteSpecifier::Parse("ark,t,f:" + command));
  writer.WriteVector("a", std::vector{1.0f});
  ShellOk(dir_, "timeout 60 sh -c 'until test -e done; do sleep 0.01; done'");
  EXPECT_EQ(ReadFile(dir_ / "line"), "a  [ 1 ]\n");
  writer.Commit();
}

TEST_F(Tables, KaldiReadsWhatWeWrite) {
  SKIP_WITHOUT_KALDI();
  Random random(3, "matrices");
  const DenseMatrix dense = RandomMatrix(37, 19, random);
  const Table<AnyMatrix> matrices = {{"dense", dense},
                                     {"empty", DenseMatrix()},
                                     {"knots", Compress(dense, Form::kColumnKnots)},
                                     {"one", Compress(dense, Form::kOneByte)},
                                     {"two", Compress(dense, Form::kTwoBytes)}};
  const Table<std::vector<float>> vectors = {{"a", {1.5, -2e-9}}, {"b", {}}};
  for (const std::string mode : {"b", "t"}) {
    const auto to = [&](const std::string& name) {
      return "ark,scp," + mode + ":" + dir_ / name + "," + dir_ / name + ".scp";
    };
    WriteAll(to("matrix"), matrices, WriteAnyMatrix);
    WriteAll(to("vector"), vectors, WriteVector);
    KaldiShellOk(
        dir_,
        "for x in matrix vector; do\n"
        "copy-$x ark:$x ark:$x.out && copy-$x scp:$x.scp ark:- | cmp - $x.out || exit; done");
    ExpectClose(ReadAll(dir_ / "matrix.out", ReadMatrix), ReadAll(dir_ / "matrix", ReadMatrix));
    EXPECT_EQ(ReadAll(dir_ / "vector.out", ReadVector), vectors);
  }
}

}  // namespace
}  // namespace hone
