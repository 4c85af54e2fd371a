#include "kaldi/example_source.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/format.h"
#include "base/threads.h"
#include "io/archive_writer.h"
#include "kaldi/example_merge.h"
#include "kaldi/example_shares.h"
#include "kaldi/minibatch_sizes.h"
#include "kaldi/shard_names.h"
#include "support/testing.h"
#include "support/thread_ranks.h"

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

// With merged examples among them.
std::vector<Example> MixedChunks() {
  std::vector<Example> chunks = Chunks();
  for (int i = 0; i < 7; ++i) chunks[5 * i] = Chunk(MergedKey(i, 1), 2);
  return chunks;
}

template <class Source>
Keys RestOfPass(Source& source) {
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
  EXPECT_EQ(MinibatchSizes("300=32,16", 3).Largest(290, 95), 48);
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

TEST_F(ExampleSourceTest, ACursorHoldsForOtherSizesAndRanks) {
  const std::string file = Save("egs", MixedChunks());
  ExampleSource plain({file}, options_, 1);
  const std::vector<std::string> all = Sorted(RestOfPass(plain));
  for (const int threads : {1, 2}) {
    SetThreadCount(threads);
    std::string cursor = ExampleSource({file}, options_, 1).Cursor();
    Keys keys;
    for (int run = 0;; ++run) {
      options_.ranks = std::array{3, 1, 1, 2}[run % 4];
      options_.minibatch_size = run % 3 == 0 ? "2, 1" : "1:3";
      ExampleSource source({file}, options_, 1);
      source.Seek(cursor);
      Minibatch minibatch;
      if (!source.Next(minibatch)) break;
      EXPECT_LE(std::ssize(minibatch), options_.ranks * (run % 3 == 0 ? 2 : 3));
      for (const Example& example : minibatch) keys.push_back({example.key});
      cursor = source.Cursor();
    }
    EXPECT_EQ(Sorted(keys), all);
  }
}

class ExampleSharesTest : public ExampleSourceTest {
 protected:
  ExampleSharesTest() { SetThreadCount(1); }

  // Three shards of 30, none and 20 examples.
  std::string SaveShards() {
    const std::vector<Example> chunks = Chunks();
    Save("egs.1", {chunks.begin(), chunks.begin() + 30});
    Save("egs.2", {});
    Save("egs.3", {chunks.begin() + 30, chunks.end()});
    return dir_ / "egs.RANK";
  }

  void ReadOnTwoRanks(const std::vector<std::string>& tables) {
    OnThreadRanks(2, [&](Ranks& ranks) {
      ExampleShares shares(tables, options_, 1, ranks);
      RestOfPass(shares);
    });
  }
};

TEST_F(ExampleSharesTest, RanksCutUpTheMinibatchesOfOneProcess) {
  const std::string file = Save("egs", Chunks());
  OnThreadRanks(3, [&](Ranks& ranks) {
    ExampleSource alone({file}, {.minibatch_size = "15", .buffer_size = 10}, 1);
    ExampleShares shares({file}, {.minibatch_size = "5", .buffer_size = 10}, 1, ranks);
    Minibatch share;
    for (Minibatch whole; alone.Next(whole);) {
      EXPECT_TRUE(shares.Next(share));
      EXPECT_EQ(shares.first_sequence(), ranks.ShareOf(whole.size()).first);
      Minibatch joined;
      for (const Minibatch& part : GatherShares(ranks, share)) {
        joined.insert(joined.end(), part.begin(), part.end());
      }
      EXPECT_TRUE(joined == whole);
    }
    EXPECT_FALSE(shares.Next(share));
  });
}

TEST_F(ExampleSharesTest, MergedExamplesAreDealtInTurn) {
  const std::string file =
      Save("egs", {Chunk("merged-0-1", 2), Chunk("merged-1-1", 3), Chunk("merged-2-1", 4)});
  OnThreadRanks(2, [&](Ranks& ranks) {
    ExampleShares shares({file}, options_, 1, ranks);
    EXPECT_EQ(RestOfPass(shares),
              ranks.leads() ? (Keys{{"merged-0-1"}, {"merged-2-1"}}) : (Keys{{"merged-1-1"}, {}}));
    EXPECT_EQ(shares.Summary().minibatches, 2);
    EXPECT_EQ(shares.Summary().shares, 3);
  });
}

TEST_F(ExampleSharesTest, EveryPassOverUnevenShardsHoldsEachExampleOnce) {
  const std::string pattern = SaveShards();
  ExampleSource whole({Save("whole", Chunks())}, options_, 1);
  const std::vector<std::string> all = Sorted(RestOfPass(whole));
  for (const bool in_step : {true, false}) {
    for (const int size : {1, 2, 3}) {
      std::vector<Keys> by_rank(size);
      OnThreadRanks(size, [&](Ranks& ranks) {
        ExampleShares shares({"ark:cat " + pattern + " |"}, options_, 1, ranks, {}, in_step);
        EXPECT_EQ(shares.Summary().examples, 50);
        EXPECT_EQ(shares.Summary().hash, whole.Summarize().unordered_hash);
        EXPECT_EQ(std::ssize(RestOfPass(shares)), shares.Summary().minibatches);
        by_rank[ranks.rank()] = RestOfPass(shares);
      });
      Keys keys;
      for (const Keys& own : by_rank) keys.insert(keys.end(), own.begin(), own.end());
      EXPECT_EQ(Sorted(keys), all) << size << " ranks";
    }
  }
}

TEST_F(ExampleSharesTest, ShardsResumeFromEveryPlaceOnAsManyRanks) {
  const std::string pattern = SaveShards();
  for (const bool in_step : {true, false}) {
    std::string last;
    OnThreadRanks(3, [&](Ranks& ranks) {
      ExampleShares shares({pattern}, options_, 1, ranks, {}, in_step);
      for (int passes = 0; passes < 2;) {
        const std::string cursor = ranks.Gather(shares.Cursor())[passes];
        ExampleShares resumed({pattern}, options_, 1, ranks, {}, in_step);
        resumed.Summary();
        shares.Summary();
        resumed.Seek(cursor);
        Minibatch expected;
        Minibatch found;
        const bool more = shares.Next(expected);
        EXPECT_EQ(resumed.Next(found), more);
        EXPECT_TRUE(found == expected);
        if (!more) ++passes;
        if (ranks.leads()) last = cursor;
      }
    });
    EXPECT_FAILS(ExampleShares({pattern}, options_, 1, Ranks::Alone()).Seek(last),
                 "only on as many ranks: expected 3, found 1");
  }
}

TEST_F(ExampleSharesTest, WhatRanksCannotShareIsRefused) {
  const std::string pattern = SaveShards();
  ASSERT_EQ(mkfifo((dir_ / "fifo").c_str(), 0600), 0);
  EXPECT_FAILS(ReadOnTwoRanks({"ark:-"}), "standard input can be read only once");
  EXPECT_FAILS(ReadOnTwoRanks({dir_ / "fifo"}), "fifo can be read only once");
  EXPECT_FAILS(ReadOnTwoRanks({pattern, dir_ / "egs.1"}), "all tables or of none");
  // Whichever rank comes first gets other examples, or none.
  for (const int first : {1, 2}) {
    const std::string command = fmt::format(
        "ark:cd {0}; mkdir lock{1} 2>/dev/null && cat egs.{1} || cat egs.3 |", dir_.path(), first);
    EXPECT_FAILS(ReadOnTwoRanks({command}), "ranks 0 and 1 have read different examples");
  }
}

TEST_F(ExampleSharesTest, RankIsANumberOnlyWhereItCanBeNothingElse) {
  const std::string pattern = SaveShards();
  using Names = std::vector<std::string>;
  EXPECT_EQ(OwnShards({pattern}, Ranks(0, 2)), (Names{dir_ / "egs.1", dir_ / "egs.3"}));
  EXPECT_EQ(OwnShards({"ark:make --srand=RANK a_RANK |"}, Ranks(1, 2)),
            Names{"ark:make --srand=2 a_2 |"});
  EXPECT_FAILS(OwnShards({"ark:make RANK |"}, Ranks()), "cannot tell how many shards");

  std::filesystem::create_directory(dir_ / "RANK");
  const std::string literal = Save("by RANK.ark", {});
  for (const std::string& table :
       Names{literal, "ark:" + literal, "FRANK.ark", "ark:get $PMI_RANK |",
             "ark:cat " + dir_ / "RANK/*.ark |"}) {
    EXPECT_FALSE(NamesShards({table})) << table;
  }
  Save("egs.5", {});
  EXPECT_FAILS(OwnShards({pattern}, Ranks()), "found shard 5, but not shard 4");
  Save("egs.0", {});
  EXPECT_FAILS(OwnShards({pattern}, Ranks()), "shard 0 would be left out");
}

}  // namespace
}  // namespace hone::kaldi
