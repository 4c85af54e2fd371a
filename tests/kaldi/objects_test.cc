// Transition models, lattices and examples, one at a time.

#include <cmath>

#include "base/exception.h"
#include "base/random.h"
#include "io/archive_writer.h"
#include "io/table_reader.h"
#include "kaldi/example_edit.h"
#include "kaldi/transition_model.h"
#include "support/kaldi.h"

namespace hone::kaldi {
namespace {

using namespace hone::testing;

std::string Speech(const std::string& name) { return DataPath("speech/" + name); }

template <class Object>
Object Parse(const std::string& bytes, Object (*read)(KaldiReader&)) {
  Input input("memory", bytes);
  KaldiReader reader(input, "it");
  return read(reader);
}

std::string Print(bool binary, FunctionRef<void(KaldiWriter&)> write) {
  std::string bytes;
  Output output(&bytes);
  KaldiWriter writer(output, binary);
  write(writer);
  output.Commit();
  return bytes;
}

std::string Print(bool binary, const Example& example) {
  return Print(binary, [&](KaldiWriter& writer) { WriteExample(writer, example); });
}

std::string Print(bool binary, const TransitionModel& model) {
  return Print(binary, [&](KaldiWriter& writer) {
    writer.Mark();
    model.Write(writer);
  });
}

std::string Print(bool binary, const Lattice& lattice) {
  return Print(binary, [&](KaldiWriter& writer) { WriteLattice(writer, lattice); });
}

template <class Object>
Object First(const std::string& name, Object (*read)(KaldiReader&)) {
  TableReader reader(Speech(name), read);
  EXPECT_TRUE(reader.Next());
  return reader.value();
}

TEST(TransitionModel, GivesKaldisPdfsAndPhonesAndBytes) {
  SKIP_WITHOUT_DATA();
  for (const auto& [name, text_name, pdfs] :
       {std::tuple<std::string, std::string, int>("tiny", "tiny.mdl.txt", 104),
        {"tdnnf", "tdnnf.mdl.txt.gz", 64}}) {
    const std::vector<Row> rows = ReadTable(Speech("golden/" + name + ".transitions.tsv"));
    const std::string binary = ReadFile(Speech("models/" + name + ".mdl"));
    const std::string text = ReadFile(Speech("models/" + text_name));
    for (const std::string& bytes : {binary, text}) {
      const TransitionModel model = Parse(bytes, TransitionModel::Read);
      ASSERT_EQ(model.transition_ids(), std::ssize(rows));
      EXPECT_EQ(model.pdf_count(), pdfs);
      EXPECT_EQ(model.phones().size(), 86u);
      for (const Row& row : rows) {
        const int id = std::stoi(row.at("transition_id"));
        ASSERT_EQ(model.PdfOf(id), std::stoi(row.at("pdf")));
        ASSERT_EQ(model.PhoneOf(id), std::stoi(row.at("phone")));
      }
      EXPECT_TRUE(Print(false, model) == text.substr(0, text.find("<Nnet3>")));
    }
    EXPECT_TRUE(Print(true, Parse(binary, TransitionModel::Read)) ==
                binary.substr(0, binary.find("<Nnet3>")));
  }
}

// The cost of the best path, and its transition-ids.
std::pair<double, std::vector<int32_t>> BestPath(Lattice lattice) {
  EXPECT_TRUE(SortTopologically(lattice));
  std::vector<std::pair<double, std::vector<int32_t>>> rest(lattice.states());
  for (int32_t state = lattice.states() - 1; state >= 0; --state) {
    rest[state].first = lattice.finals[state].graph + lattice.finals[state].acoustic;
    for (const Arc& arc : lattice.ArcsOf(state)) {
      EXPECT_GT(arc.next, state);
      const double cost = rest[arc.next].first + arc.costs.graph + arc.costs.acoustic;
      if (cost >= rest[state].first) continue;
      rest[state] = {cost, rest[arc.next].second};
      if (arc.transition_id != 0) rest[state].second.push_back(arc.transition_id);
    }
  }
  return rest[0];
}

TEST(Lattice, TextAndBinaryAgreeAndSpanTheUtterance) {
  SKIP_WITHOUT_DATA();
  for (const std::string name : {"lattices/compact.lat", "lattices/state.lat"}) {
    TableLookup alignments(Speech("lattices/ali.txt"), ReadWords);
    TableLookup texts(Speech(name + ".txt"), ReadLattice);
    int count = 0;
    for (TableReader reader(Speech(name), ReadLattice); reader.Next(); ++count) {
      const Lattice& lattice = reader.value();
      const auto [cost, path] = BestPath(lattice);
      const auto [text_cost, text_path] = BestPath(*texts.Find(reader.key()));
      EXPECT_EQ(path.size(), alignments.Find(reader.key())->size());
      EXPECT_EQ(path, text_path);
      EXPECT_NEAR(cost, text_cost, 1e-5 * std::abs(cost));  // Kaldi printed six digits.
      EXPECT_EQ(lattice.arcs.size(), texts.Find(reader.key())->arcs.size());
      EXPECT_TRUE(Parse(Print(true, lattice), ReadLattice) == lattice);
    }
    EXPECT_EQ(count, 2);
  }
}

TEST(Lattice, CompactArcsAndFinalWeightsBecomeChains) {
  const Lattice lattice = Parse("\n9 4 7 1,2,11_12\n9 4 8\n4 3,4,13\n\n", ReadLattice);
  EXPECT_EQ(Print(false, lattice),
            "\n1\t2\t11\t7\t1,2\n1\t0\t0\t8\n0\t3\t13\t0\t3,4\n2\t0\t12\t0\n3\n\n");
}

TEST(Lattice, DoubleWidthIsRead) {
  for (const std::string type : {"lattice8", "compactlattice84"}) {
    const bool compact = type != "lattice8";
    const std::string bytes = Print(true, [&](KaldiWriter& writer) {
      const auto put = [&](auto... values) { (writer.Bare(values), ...); };
      put(2125659606, 6, 'v', 'e', 'c', 't', 'o', 'r', static_cast<int32_t>(type.size()));
      writer.output().Write(type);
      put(2, 0, 3L, 0L, 2L, 0L, HUGE_VAL, HUGE_VAL);
      compact ? put(0, 1L, 7, 7, 1.5, 2.5, 1, 11, 1) : put(1L, 11, 7, 1.5, 2.5, 1);
      compact ? put(3.0, 4.0, 0, 0L) : put(3.0, 4.0, 0L);
    });
    EXPECT_EQ(Print(false, Parse(bytes, ReadLattice)), "\n0\t1\t11\t7\t1.5,2.5\n1\t3,4\n\n");
  }
}

TEST(Lattice, ACycleHasNoOrder) {
  for (const char* text : {"\n0 1 1 1\n1 0 1 1\n1\n\n", "\n0 0 1 1\n0\n\n"}) {
    Lattice lattice = Parse(text, ReadLattice);
    EXPECT_FALSE(SortTopologically(lattice));
  }
}

TEST(Lattice, KaldiFindsOursEquivalentToItsOwn) {
  SKIP_WITHOUT_DATA();
  SKIP_WITHOUT_KALDI();
  const TempDir dir;
  const std::string original = "ark:" + Speech("lattices/compact.lat");
  for (const std::string mode : {"ark,b:", "ark,t:"}) {
    ArchiveWriter archive(WriteSpecifier::Parse(mode + dir / "ours"));
    for (TableReader reader(original, ReadLattice); reader.Next();) {
      EXPECT_TRUE(SortTopologically(reader.value()));
      archive.Write(reader.key(), [&](KaldiWriter& out) { WriteLattice(out, reader.value()); });
    }
    archive.Commit();
    EXPECT_TRUE(KaldiShellOk(dir, "lattice-equivalent ark:ours " + original)
                    .Logged("2 were equivalent, 0 were not"));
  }
}

TEST(Example, CopiesAreExactButForTheClaimsOfAnFstHeader) {
  SKIP_WITHOUT_DATA();
  for (const char* name : {"egs/tiny.egs", "egs/merged.egs", "degs/tiny.degs",
                           "degs/tiny-merged.degs", "degs/tdnnf-valid.degs.gz"}) {
    std::string expected = ReadFile(Speech(name));
    for (size_t at = 0; (at = expected.find("lattice4", at + 1)) != std::string::npos;) {
      expected.replace(at + 16, 8, "\3\0\0\0\0\0\0", 8);
    }
    std::string found;
    for (TableReader reader(Speech(name), ReadExample); reader.Next();) {
      found += reader.key() + " " + Print(true, reader.value());
    }
    EXPECT_TRUE(found == expected) << name;
  }
}

TEST(Example, TextIsKaldisAndAgreesWithBinary) {
  SKIP_WITHOUT_DATA();
  for (const std::string name : {"egs/tiny.egs", "degs/tiny.degs", "degs/tiny-merged.degs"}) {
    Example text = First(name + ".txt", ReadExample);
    EXPECT_TRUE(ReadFile(Speech(name + ".txt")).starts_with(text.key + " " + Print(false, text)));
    const Example binary = First(name, ReadExample);
    const std::vector<float> values = ToDense(binary.values[0].matrix).values;
    const std::vector<float> text_values = ToDense(text.values[0].matrix).values;
    ASSERT_EQ(values.size(), text_values.size());
    for (size_t i = 0; i < values.size(); ++i) ASSERT_NEAR(values[i], text_values[i], 2e-5);
    text.values[0].matrix = binary.values[0].matrix;
    if (!text.supervision.empty()) text.values[1].matrix = binary.values[1].matrix;
    EXPECT_TRUE(Print(false, text) == Print(false, binary)) << name;
  }
}

TEST(Example, SizesThatDisagreeAreRefused) {
  SKIP_WITHOUT_DATA();
  const Example good = First("degs/tiny.degs", ReadExample);
  const auto expect_refused = [&](std::string_view problem,
                                  FunctionRef<void(Example&, Supervision&)> spoil) {
    Example example = good;
    spoil(example, example.supervision[0]);
    for (const bool binary : {true, false}) {
      EXPECT_FAILS(Parse(Print(binary, example), ReadExample), problem);
    }
  };
  expect_refused("a row for each", [](auto& all, auto&) { all.values[0].indexes.pop_back(); });
  expect_refused("1 sequences in input", [](auto& all, auto&) { all.values[0].indexes[5].n = 1; });
  expect_refused("each node once", [](auto& all, auto&) { all.values[1].name = "input"; });
  expect_refused("30 aligned frames", [](auto&, auto& out) { out.alignment.pop_back(); });
  expect_refused("30 weights", [](auto&, auto& out) { out.derivative_weights.pop_back(); });
  expect_refused("the index (0, 6, 0)", [](auto&, auto& out) { ++out.indexes[2].t; });
  expect_refused("a cycle", [](auto&, auto& out) { out.lattice.arcs.back().next = 0; });
  expect_refused("one time for", [](auto&, auto& out) { out.lattice.arcs[0].transition_id = 0; });
  expect_refused("found a path of 1", [](auto&, auto& out) { out.lattice.finals[1] = {}; });
  expect_refused("a path through",
                 [](auto&, auto& out) { out.lattice.finals.back() = Costs::Never(); });
  expect_refused("an empty one", [](auto&, auto& out) { out.lattice = {}; });
}

TEST(Example, AShiftMovesASubsampledOutputByWholeSteps) {
  SKIP_WITHOUT_DATA();
  for (const auto& [shift, moved] : {std::pair(1, 0), {-1, 0}, {2, 3}, {-2, -3}}) {
    Example example = First("degs/tiny-merged.degs", ReadExample);
    ShiftFrames(example, shift);
    EXPECT_EQ(example.values[0].indexes[0].t, -9 + shift);
    EXPECT_EQ(example.values[1].indexes[0].t, 0);
    EXPECT_EQ(example.supervision[0].indexes[0].t, moved);
  }
}

// Every truncation must be refused. A mutation must be refused, or give an object that survives
// being written and read.
template <class Object>
void ExpectDamageIsSafe(const std::string& original, Object (*read)(KaldiReader&)) {
  Random random(1, "damage");
  for (const std::string& bytes : {original, Print(false, Parse(original, read))}) {
    for (int trial = 0; trial < 200; ++trial) {
      const size_t at = random.Below(bytes.size() - 2);
      EXPECT_FAILS(Parse(bytes.substr(0, at), read), "memory, key it, offset") << at;
      std::string mutant = bytes;
      mutant[at] = static_cast<char>(trial % 4 == 0 ? 0x7f : random.Next());
      std::string rewritten;
      try {
        rewritten = Print(true, Parse(mutant, read));
      } catch (const Error&) {
        continue;
      }
      EXPECT_TRUE(Print(true, Parse(rewritten, read)) == rewritten) << at;
    }
  }
}

TEST(Damage, GivesAnErrorAndNeverACrash) {
  SKIP_WITHOUT_DATA();
  for (const char* name : {"egs/tiny.egs", "degs/tiny.degs"}) {
    ExpectDamageIsSafe(Print(true, First(name, ReadExample)), ReadExample);
  }
  const std::string model = ReadFile(Speech("models/tdnnf.mdl"));
  ExpectDamageIsSafe(model.substr(0, model.find("<Nnet3>")), TransitionModel::Read);
  const std::string lattices = ReadFile(Speech("lattices/compact.lat"));
  ExpectDamageIsSafe(lattices.substr(lattices.rfind("\xd6\xfd\xb2\x7e")), ReadLattice);
}

}  // namespace
}  // namespace hone::kaldi
