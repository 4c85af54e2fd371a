#include "kge/example_set.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/huge_pages.h"
#include "base/log.h"
#include "kge/query_index.h"

namespace hone::kge {

struct ExampleSet::HostCopy {
  RowMap rows;
  bool counted;
  std::vector<Query> queries = {};
  std::vector<AnswerRange> ranges = {};
  std::vector<int32_t> answers = {};
  std::vector<int32_t> counts = {};

  void Reserve(size_t most) {
    ReserveHugePages(queries, most);
    ReserveHugePages(ranges, most);
    ReserveHugePages(answers, most);
  }

  void AddIndex(const QueryIndex& index, float weight) {
    for (int64_t row = 0; row < index.size(); ++row) {
      const std::span<const int32_t> own = index.Counts(row);
      const auto size = static_cast<int32_t>(own.size());
      queries.push_back(rows.QueryOf(index.type(), index.keys()[row]));
      ranges.push_back({std::ssize(answers) + index.offsets()[row], size,
                        counted ? std::reduce(own.begin(), own.end()) : size, weight});
    }
    answers.insert(answers.end(), index.answers().begin(), index.answers().end());
    if (counted) counts.insert(counts.end(), index.counts().begin(), index.counts().end());
  }

  void AddTriples(std::span<const Triple> triples, const WeightedType& entry) {
    for (const Triple& triple : triples) {
      queries.push_back(rows.QueryOf(entry.type, triple));
      ranges.push_back({std::ssize(answers), 1, 1, entry.weight});
      answers.push_back(triple[entry.type.target]);
    }
  }
};

ExampleSet::ExampleSet(Device& device, const Architecture& net, std::span<const Triple> triples,
                       const ObjectiveOptions& options)
    : examples_are_triples_(options.regime == Regime::kOneVsAll) {
  HostCopy host = {net.row_map(), options.labels == LabelKind::kCount};
  std::vector<Triple> both_ways;
  if (options.predict_reciprocals) {
    both_ways.assign(triples.begin(), triples.end());
    for (const Triple& triple : triples) both_ways.push_back(host.rows.Reversed(triple));
  }
  host.Reserve(options.Types().size() * std::max(triples.size(), both_ways.size()));
  std::vector<TripleSorter> sorters = {TripleSorter(triples), TripleSorter(both_ways)};
  std::vector<std::string> sizes;
  for (const WeightedType& entry : options.Types()) {
    const bool doubled = options.predict_reciprocals && entry.type.PredictsRelation();
    const std::span<const Triple> asked = doubled ? both_ways : triples;
    const int group = GroupFor(net, entry.type);
    const auto first = static_cast<int32_t>(host.queries.size());
    if (examples_are_triples_) {
      host.AddTriples(asked, entry);
    } else {
      const uint64_t most =
          options.index_memory ? options.index_memory->bytes : DefaultIndexBytes();
      host.AddIndex(QueryIndex(entry.type, sorters[doubled], most), entry.weight);
    }
    if (host.queries.size() > std::numeric_limits<int32_t>::max()) {
      Fail("expected fewer than 2^31 training queries, found {}", host.queries.size());
    }
    sources_.push_back({first, group});
    if (doubled && examples_are_triples_) {
      sources_.push_back({static_cast<int32_t>(first + triples.size()), group});
    }
    groups_[group].queries += std::ssize(host.queries) - first;
    sizes.push_back(fmt::format("{} {}", std::ssize(host.queries) - first, entry.type.Name()));
  }
  sorters.clear();
  size_ = examples_are_triples_ ? triples.size() : host.queries.size();
  LogVerbose(1, "The queries are {}", Join(sizes, ", "));
  if (examples_are_triples_) {
    triples_ = Buffer<Triple>(device, triples);
  } else {
    label_totals_.resize(host.ranges.size());
    std::ranges::transform(host.ranges, label_totals_.begin(), &AnswerRange::total);
  }
  // Each is freed before the next is copied.
  queries_ = Buffer<Query>(device, std::exchange(host.queries, {}));
  ranges_ = Buffer<AnswerRange>(device, std::exchange(host.ranges, {}));
  answers_ = Buffer<int32_t>(device, std::exchange(host.answers, {}));
  if (!host.counts.empty()) counts_ = Buffer<int32_t>(device, host.counts);
}

int ExampleSet::GroupFor(const Architecture& net, QueryType type) {
  const auto found = std::ranges::find(groups_, type.PredictsRelation(), &Group::predicts_relation);
  if (found != groups_.end() && net.scorer != Scorer::kConvE) return found - groups_.begin();
  groups_.push_back({type.PredictsRelation()});
  return groups_.size() - 1;
}

void ExampleSet::ListQueries(int32_t example, std::vector<std::vector<int32_t>>& lists) const {
  if (examples_are_triples_) {
    for (const Source& source : sources_) lists[source.group].push_back(source.first + example);
  } else {
    const Source& source = *(std::ranges::upper_bound(sources_, example, {}, &Source::first) - 1);
    lists[source.group].push_back(example);
  }
}

int64_t ExampleSet::CountTriples(std::span<const int32_t> examples) const {
  if (examples_are_triples_) return std::ssize(examples);
  int64_t count = 0;
  for (const int32_t example : examples) count += label_totals_[example];
  return count;
}

}  // namespace hone::kge
