#include "kaldi/example_source.h"

#include <algorithm>

#include "base/threads.h"
#include "io/archive_writer.h"
#include "kaldi/example_merge.h"
#include "kaldi/minibatch_sizes.h"
#include "support/testing.h"

namespace hone::kaldi {
namespace {

using namespace hone::testing;
using Keys = std::vector<std::vector<std::string>>;

Example Chunk(const std::string& key, int frames, float value = 0) {
  NodeValues input = {"input", {}, DenseMatrix{frames, 1, std::vector(frames, value)}};
  for (int t = 0; t < frames; ++t) input.indexes.push_back({0, t, 0});
  return {key, {input}, {}};
}

// Of three shapes, of which the last has one fewer.
std::vector<Example> Chunks() {
  std::vector<Example> chunks;
  chunks.reserve(50);
  for (int i = 0; i < 50; ++i) chunks.push_back(Chunk("utt-" + std::to_string(i), 2 + i % 3));
  return chunks;
}

Keys RestOfPass(ExampleSource& source) {
  Keys keys;
  for (Minibatch minibatch; source.Next(minibatch);) {
    keys.emplace_back();
    for (const Example& example : minibatch) {
      EXPECT_EQ(example.values[0].indexes, minibatch[0].values[0].indexes);
      keys.back().push_back(example.key);
    }
  }
  return keys;
}

std::vector<std::string> Sorted(const Keys& keys) {
  std::vector<std::string> all;
  for (const auto& some : keys) all.insert(all.end(), some.begin(), some.end());
  std::ranges::sort(all);
  return all;
}

class ExampleSourceTest : public ::testing::Test {
 protected:
  ~ExampleSourceTest() override { SetThreadCount(threads_); }

  std::string Save(const std::string& name, const std::vector<Example>& examples) {
    ArchiveWriter archive({dir_ / name});
    for (const Example& example : examples) {
      archive.Write(example.key, [&](KaldiWriter& writer) { WriteExample(writer, example); });
    }
    archive.Commit();
    return dir_ / name;
  }

  TempDir dir_;
  int threads_ = ThreadCount();
  ExampleSourceOptions options_ = {.minibatch_size = "4", .buffer_size = 10};
};

TEST(MinibatchSizes, FollowKaldisRules) {
  const MinibatchSizes sizes("300=32,16/150=8:20,64");
  EXPECT_EQ(sizes.Largest(290, 1000), 32);
  EXPECT_EQ(sizes.Largest(290, 31), 16);
  EXPECT_EQ(sizes.Largest(290, 15), 0);
  EXPECT_EQ(sizes.Largest(10, 63), 20);
  EXPECT_EQ(sizes.Largest(10, 9), 9);
  for (const char* text : {"", "0", "4:2", "x", "1:2:3", "64/32", "9=1/9=2", "9="}) {
    EXPECT_FAILS(MinibatchSizes{text}, "--minibatch-size") << text;
  }
}

TEST_F(ExampleSourceTest, EachPassHoldsEveryExampleInAnOrderOfItsOwn) {
  const std::string file = Save("egs.gz", Chunks());
  SetThreadCount(1);
  ExampleSource source({file}, options_, 1);
  const Keys first = RestOfPass(source);
  const Keys second = RestOfPass(source);
  EXPECT_EQ(source.pass(), 2);
  EXPECT_NE(first, second);
  Keys expected(1);
  for (const Example& example : Chunks()) expected[0].push_back(example.key);
  EXPECT_EQ(Sorted(first), Sorted(expected));
  EXPECT_EQ(Sorted(second), Sorted(expected));
  EXPECT_EQ(first.size(), 5u + 5 + 4);
  EXPECT_EQ(source.Summarize().minibatches, 14);
  EXPECT_EQ(source.Summarize().examples, 50);

  SetThreadCount(3);
  ExampleSource threaded({"ark,bg:gunzip -c " + file + " |"}, options_, 1);
  EXPECT_EQ(RestOfPass(threaded), first);
  EXPECT_EQ(RestOfPass(threaded), second);
  ExampleSource reseeded({file}, options_, 2);
  EXPECT_NE(RestOfPass(reseeded), first);
}

TEST_F(ExampleSourceTest, OnlyMergedExamplesStandAlone) {
  Example pair = Merge({Chunk("", 2), Chunk("", 2)}, false);
  pair.key = "renamed";
  const std::string file = Save("egs", {Chunk("merged-0-1", 2), Chunk("merged-a-1", 2), pair,
                                        Chunk("merged-2-1", 2), Chunk("merged-3-150", 2)});
  options_.buffer_size = 1;
  ExampleSource source({file}, options_, 1);
  EXPECT_EQ(RestOfPass(source),
            (Keys{{"merged-0-1"}, {"renamed"}, {"merged-2-1"}, {"merged-a-1", "merged-3-150"}}));
  EXPECT_EQ(source.Summarize().examples, 6);
}

TEST_F(ExampleSourceTest, FiltersAndShiftsSeveralTables) {
  options_.frame_shift = -2;
  ExampleSource source({Save("a", {Chunk("a", 2), Chunk("out", 2)}), Save("b", {Chunk("b", 2)})},
                       options_, 1, [](const Example& example) { return example.key != "out"; });
  EXPECT_EQ(source.Summarize().held_out, 1);
  Minibatch minibatch;
  ASSERT_TRUE(source.Next(minibatch));
  EXPECT_EQ(NameOf(minibatch).substr(1), " and 1 more");
  EXPECT_EQ(minibatch[0].values[0].indexes[0].t, -2);
  EXPECT_FALSE(source.Next(minibatch));
}

TEST_F(ExampleSourceTest, ResumesFromEveryPlaceOfAPipe) {
  const std::vector<std::string> tables = {"ark:cat " + Save("egs", Chunks()) + " |"};
  ExampleSource source(tables, options_, 1);
  for (Minibatch expected, found; source.pass() < 2;) {
    ExampleSource resumed(tables, options_, 1);
    resumed.Seek(source.Cursor());
    ASSERT_EQ(resumed.Next(found), source.Next(expected));
    EXPECT_TRUE(found == expected);
    EXPECT_EQ(resumed.Cursor(), source.Cursor());
  }
}

TEST_F(ExampleSourceTest, NoticesChangedData) {
  std::vector<Example> chunks = Chunks();
  ExampleSource source({Save("egs", chunks)}, options_, 1);
  Minibatch minibatch;
  for (int i = 0; i < 3; ++i) source.Next(minibatch);
  chunks[1] = Chunk(chunks[1].key, 3, 0.5);
  ExampleSource changed({Save("changed", chunks)}, options_, 1);
  EXPECT_FAILS(changed.Seek(source.Cursor()), "not those read before");
  EXPECT_NE(changed.Summarize().hash, source.Summarize().hash);
  ExampleSource shorter({Save("shorter", {chunks[0]})}, options_, 1);
  EXPECT_FAILS(shorter.Seek(source.Cursor()), "at least 3 minibatches, found 1");
  EXPECT_FAILS(shorter.Seek("1 x"), "expected a place");
}

TEST_F(ExampleSourceTest, DamageNeverLooksLikeTheEnd) {
  const std::string file = Save("egs", Chunks());
  for (const int threads : {1, 2}) {
    SetThreadCount(threads);
    ExampleSource cut({"ark:head -c -5 " + file + " |"}, options_, 1);
    EXPECT_FAILS(RestOfPass(cut), "key utt-49");
    ExampleSource failed({"ark:(cat " + file + "; false) | cat |"}, options_, 1);
    EXPECT_FAILS(RestOfPass(failed), "status 1 (the last whole entry is utt-49)");
  }
  EXPECT_FAILS(ExampleSource({file, dir_ / "absent"}, options_, 1), "cannot open");
  const ExampleSource piped({"ark:-"}, options_, 1);
  EXPECT_FALSE(piped.CanReadAgain());
  EXPECT_FAILS(piped.Summarize(), "cannot read standard input again");
}

}  // namespace
}  // namespace hone::kaldi
