#include "kge/query_index.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/function_ref.h"
#include "base/huge_pages.h"
#include "base/machine.h"
#include "base/progress.h"
#include "base/random.h"
#include "base/threads.h"
#include "kge/sieve.h"

namespace hone::kge {
namespace {

constexpr int64_t kSampledRows = 1024;
constexpr double kBytesPerAnswer = 2 * sizeof(int32_t);

Triple KeyOf(QueryType type, const Triple& triple) {
  return {type.IsGiven(kSubject) ? triple.subject : kNoId,
          type.IsGiven(kRelation) ? triple.relation : kNoId,
          type.IsGiven(kObject) ? triple.object : kNoId};
}

// Breadth-first search in a one-hop index.
class Walker {
 public:
  // `onward` has, for each entry of the index, the row that asks the same of that answer.
  Walker(const QueryIndex& index, std::span<const int64_t> onward, int32_t entities)
      : index_(index), onward_(onward), seen_(entities) {}

  // What lies within the index's number of hops, nearest first.
  std::span<int32_t> Reach(int64_t start) {
    reached_.clear();
    rows_.assign(1, start);
    size_t next = 0;
    for (int hop = 0; hop < index_.type().hops && next < rows_.size(); ++hop) {
      for (const size_t end = rows_.size(); next < end; ++next) Visit(rows_[next]);
    }
    for (const int32_t entity : reached_) seen_[entity] = false;
    return reached_;
  }

 private:
  void Visit(int64_t row) {
    for (int64_t entry = index_.offsets()[row]; entry < index_.offsets()[row + 1]; ++entry) {
      const int32_t entity = index_.answers()[entry];
      if (seen_[entity]) continue;
      seen_[entity] = true;
      reached_.push_back(entity);
      if (onward_[entry] != QueryIndex::kNoRow) rows_.push_back(onward_[entry]);
    }
  }

  const QueryIndex& index_;
  std::span<const int64_t> onward_;
  std::vector<char> seen_;
  std::vector<int64_t> rows_;
  std::vector<int32_t> reached_;
};

void RequireRoom(QueryType type, double answers, std::string_view precision, uint64_t most_bytes) {
  if (answers * kBytesPerAnswer <= most_bytes) return;
  Fail(
      "the index of query type {} would hold {}{:.0f} answers in {}B, and may take {}B; use fewer "
      "hops",
      type.Name(), precision, answers, FormatCount(answers * kBytesPerAnswer),
      FormatCount(most_bytes));
}

}  // namespace

uint64_t DefaultIndexBytes() { return MemoryLimit() / 2; }

QueryIndex::QueryIndex(QueryType type, std::span<const Triple> triples, uint64_t most_bytes)
    : type_(type) {
  TripleSorter sorter(triples);
  Build(sorter.SortedFor(type), most_bytes);
}

QueryIndex::QueryIndex(QueryType type, TripleSorter& triples, uint64_t most_bytes) : type_(type) {
  Build(triples.SortedFor(type), most_bytes);
}

void QueryIndex::Build(std::span<const Triple> sorted, uint64_t most_bytes) {
  // Room that is never written takes no memory, whereas growing would copy.
  ReserveHugePages(keys_, sorted.size());
  ReserveHugePages(offsets_, sorted.size() + 1);
  ReserveHugePages(answers_, sorted.size());
  ReserveHugePages(counts_, sorted.size());
  for (const Triple& triple : sorted) {
    const Triple key = KeyOf(type_, triple);
    if (keys_.empty() || key != keys_.back()) {
      keys_.push_back(key);
      offsets_.push_back(std::ssize(answers_));
    } else if (answers_.back() == triple[type_.target]) {
      ++counts_.back();
      continue;
    }
    answers_.push_back(triple[type_.target]);
    counts_.push_back(1);
  }
  offsets_.push_back(std::ssize(answers_));
  if (type_.hops == 1) return;
  std::vector<int64_t> rows(size());
  std::iota(rows.begin(), rows.end(), 0);
  Widen(rows, most_bytes);
}

QueryIndex QueryIndex::For(std::span<const Triple> queries, QueryType type,
                           std::span<const Triple> triples) {
  if (type.hops > 1) {
    QueryIndex index(type.OneHop(), triples);
    index.type_ = type;
    std::vector<int64_t> rows;
    for (const Triple& query : queries) {
      if (const int64_t row = index.Find(query); row != kNoRow) rows.push_back(row);
    }
    std::ranges::sort(rows);
    rows.erase(std::ranges::unique(rows).begin(), rows.end());
    index.Widen(rows, DefaultIndexBytes());
    return index;
  }
  Sieve asked(queries.size());
  const auto key = [&](const Triple& triple) { return KeyOf(type, triple); };
  asked.Add(queries, key);
  std::vector<Triple> answering;
  AppendChosen(triples, asked.MayHold(triples, key), answering);
  return {type, answering};
}

int64_t QueryIndex::Find(const Triple& query) const {
  const Triple key = KeyOf(type_, query);
  const auto found = std::ranges::lower_bound(keys_, key);
  return found != keys_.end() && *found == key ? found - keys_.begin() : kNoRow;
}

std::span<const int32_t> QueryIndex::AnswersTo(const Triple& query) const {
  const int64_t row = Find(query);
  return row == kNoRow ? std::span<const int32_t>() : Answers(row);
}

void QueryIndex::Widen(std::span<const int64_t> rows, uint64_t most_bytes) {
  if (keys_.empty()) return;
  const Slot origin = type_.target == kObject ? kSubject : kObject;
  std::vector<int64_t> onward;
  onward.reserve(answers_.size());
  for (int64_t row = 0; row < size(); ++row) {
    Triple query = keys_[row];
    for (const int32_t answer : Answers(row)) {
      query[origin] = answer;
      onward.push_back(Find(query));
    }
  }
  const int32_t entities = std::ranges::max(answers_) + 1;
  const auto walk = [&](int64_t walks, FunctionRef<void(Walker&, int64_t)> body) {
    const int threads = ThreadCount();
    ParallelFor(threads, [&](int64_t thread) {
      Walker walker(*this, onward, entities);
      for (int64_t i = thread; i < walks; i += threads) body(walker, i);
    });
  };

  // Counting takes as long as building, so a sample turns away what is far too large.
  const int64_t count = std::ssize(rows);
  if (count > kSampledRows) {
    std::vector<int64_t> sizes(kSampledRows);
    walk(kSampledRows, [&](Walker& walker, int64_t i) {
      sizes[i] = std::ssize(walker.Reach(rows[MixBits(i) % count]));
    });
    const double estimate = std::reduce(sizes.begin(), sizes.end(), 0.0) / kSampledRows * count;
    if (estimate * kBytesPerAnswer / 2 > most_bytes) {
      RequireRoom(type_, estimate, "about ", most_bytes);
    }
  }
  std::vector<int64_t> offsets(offsets_.size());
  walk(count,
       [&](Walker& walker, int64_t i) { offsets[rows[i]] = std::ssize(walker.Reach(rows[i])); });
  std::exclusive_scan(offsets.begin(), offsets.end(), offsets.begin(), int64_t{0});
  RequireRoom(type_, offsets.back(), "", most_bytes);

  std::vector<int32_t> answers(offsets.back());
  std::vector<int32_t> counts(offsets.back(), 1);
  walk(count, [&](Walker& walker, int64_t i) {
    const int64_t row = rows[i];
    const std::span<int32_t> reached = walker.Reach(row);
    std::ranges::sort(reached);
    std::ranges::copy(reached, answers.begin() + offsets[row]);
    for (int64_t entry = offsets_[row]; entry < offsets_[row + 1]; ++entry) {
      const int64_t place = std::ranges::lower_bound(reached, answers_[entry]) - reached.begin();
      counts[offsets[row] + place] = counts_[entry];
    }
  });
  offsets_ = std::move(offsets);
  answers_ = std::move(answers);
  counts_ = std::move(counts);
}

}  // namespace hone::kge
