#include "kaldi/example_shares.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/error.h"
#include "base/parse_count.h"
#include "base/text.h"
#include "io/kaldi_names.h"
#include "io/shared_input.h"
#include "kaldi/shard_names.h"

namespace hone::kaldi {
namespace {

// Ranks that do not know the sizes of each other's shares number their sequences this far apart.
constexpr int64_t kSequencesApart = 1 << 16;

template <class Value>
std::vector<Value> GatherValues(Ranks& ranks, const Value& own) {
  std::vector<Value> values;
  for (const std::string& bytes : ranks.Gather({reinterpret_cast<const char*>(&own), sizeof own})) {
    std::memcpy(&values.emplace_back(), bytes.data(), sizeof own);
  }
  return values;
}

void RequireSameExamples(Ranks& ranks, std::string_view witness) {
  const std::vector<std::string> all = ranks.Gather(witness);
  const auto other = std::ranges::adjacent_find(all, std::not_equal_to());
  if (other == all.end()) return;
  Fail(
      "ranks 0 and {} have read different examples. A table must give every rank the same ones in "
      "the same order, unless its name has RANK for a shard of each",
      other - all.begin() + 1);
}

ExampleSource OpenSource(const std::vector<std::string>& tables, ExampleSourceOptions options,
                         uint64_t seed, const Ranks& ranks, ExampleSource::Filter keep) {
  const std::vector<std::string> own = OwnShards(tables, ranks);
  for (const std::string& table : own) {
    CheckEveryRankCanRead(ReadSpecifier::Parse(table).name.source, ranks);
  }
  options.ranks = NamesShards(tables) ? 1 : ranks.size();
  return {own, options, seed, std::move(keep)};
}

// Its hash is the same however the shards are dealt.
PassSummary SumOverShards(const std::vector<PassSummary>& summaries) {
  PassSummary total;
  for (const PassSummary& summary : summaries) {
    total.examples += summary.examples;
    total.minibatches = std::max(total.minibatches, summary.minibatches);
    total.shares += summary.shares;
    total.held_out += summary.held_out;
    total.unordered_hash += summary.unordered_hash;
  }
  total.hash = total.unordered_hash;
  return total;
}

std::string Pack(const Minibatch& minibatch) {
  std::string bytes;
  Output output(&bytes);
  KaldiWriter writer(output, true);
  for (const Example& example : minibatch) {
    output.Write(example.key + '\n');
    WriteExample(writer, example);
  }
  output.Commit();
  return bytes;
}

Minibatch Unpack(std::string bytes) {
  Input input("the examples of another rank", std::move(bytes));
  Minibatch minibatch;
  for (std::string key; input.ReadLine(key);) {
    KaldiReader reader(input, key);
    minibatch.push_back(ReadExample(reader));
  }
  return minibatch;
}

}  // namespace

ExampleShares::ExampleShares(const std::vector<std::string>& tables, ExampleSourceOptions options,
                             uint64_t seed, Ranks& ranks, ExampleSource::Filter keep, bool in_step)
    : ranks_(ranks),
      in_step_(in_step),
      has_shards_(NamesShards(tables)),
      source_(OpenSource(tables, std::move(options), seed, ranks, std::move(keep))) {
  const std::vector<int> all = GatherValues(ranks, readers());
  if (std::ranges::count(all, readers()) == ranks.size()) return;
  Fail("{}: some ranks find a file with RANK in its name, and others take RANK for a number",
       Join(tables, " "));
}

bool ExampleShares::Next(Minibatch& share) {
  if (ranks_.size() == 1) return source_.Next(share);
  return has_shards_ ? NextOfOwnShards(share) : NextOfCommonTables(share);
}

bool ExampleShares::NextOfCommonTables(Minibatch& share) {
  Minibatch whole;
  const bool more = source_.Next(whole);
  if (in_step_) RequireSameExamples(ranks_, source_.Cursor());
  const Share own = ranks_.ShareOf(std::ssize(whole));
  first_sequence_ = SequencesOf(std::span(whole).first(own.first));
  share.assign(std::move_iterator(whole.begin() + own.first),
               std::move_iterator(whole.begin() + own.end()));
  return more;
}

bool ExampleShares::NextOfOwnShards(Minibatch& share) {
  share.clear();
  if (source_.pass() == pass_) source_.Next(share);
  bool more = !share.empty();
  if (in_step_) {
    const std::vector<int64_t> sequences = GatherValues(ranks_, SequencesOf(share));
    first_sequence_ = std::reduce(sequences.begin(), sequences.begin() + ranks_.rank());
    more = std::ranges::max(sequences) > 0;
  } else {
    first_sequence_ = ranks_.rank() * kSequencesApart;
    more = more || minibatches_ < Summary().minibatches;
  }
  minibatches_ = more ? minibatches_ + 1 : 0;
  if (!more) ++pass_;
  return more;
}

const PassSummary& ExampleShares::Summary() const {
  if (summary_) return *summary_;
  const PassSummary own = source_.Summarize();
  if (!has_shards_) RequireSameExamples(ranks_, std::to_string(own.hash));
  return summary_.emplace(has_shards_ ? SumOverShards(GatherValues(ranks_, own)) : own);
}

// With shards: the number of ranks and the job's place, and then, if they are in step, the cursor
// of each.
std::string ExampleShares::Cursor() const {
  if (readers() == 1) return source_.Cursor();
  const std::string place = fmt::format("shards {} {} {}", readers(), pass_, minibatches_);
  return in_step_ ? place + ';' + Join(ranks_.Gather(source_.Cursor()), ";") : place;
}

void ExampleShares::Seek(const std::string& cursor) {
  const std::vector<std::string_view> parts = Split(cursor, ";");
  std::vector<std::string_view> words = Split(cursor, " ;");
  words.resize(4);
  const auto number = [&](int word) {
    const int64_t value = ParseCount(words[word]).value_or(-1);
    if (value < 0) Fail("expected a place among shards, found {}", Excerpt(cursor));
    return value;
  };
  const int64_t before = words[0] == "shards" ? number(1) : 1;
  if (before != readers()) {
    Fail(
        "a run whose ranks read their own shards resumes only on as many ranks: expected {}, "
        "found {}. To change their number, start a new run from the checkpoint",
        before, readers());
  }
  if (before == 1) return source_.Seek(cursor);
  pass_ = number(2);
  minibatches_ = number(3);
  if (std::ssize(parts) != before + 1) return source_.SkipTo(pass_, minibatches_);
  source_.Seek(std::string(parts[ranks_.rank() + 1]));
}

std::vector<Minibatch> GatherShares(Ranks& ranks, Minibatch share) {
  std::vector<Minibatch> shares;
  if (ranks.size() == 1) {
    shares.push_back(std::move(share));
    return shares;
  }
  for (std::string& bytes : ranks.Gather(Pack(share))) shares.push_back(Unpack(std::move(bytes)));
  return shares;
}

}  // namespace hone::kaldi
