#pragma once

#include <span>
#include <vector>

#include "compute/buffer.h"
#include "kge/objective_options.h"

namespace hone::kge {

// All training queries with their answers, on the device, so that a batch is only a list of ids.
// A KvsAll example is one query. A 1vsAll example is a triple, which has a query of every type.
class ExampleSet {
 public:
  // The queries that share a product: those with one table of candidates, or, since its batch
  // statistics are those of one type, each type of ConvE.
  struct Group {
    bool predicts_relation;
    int64_t queries = 0;
  };

  ExampleSet(Device& device, const Architecture& net, std::span<const Triple> triples,
             const ObjectiveOptions& options);

  int64_t size() const { return size_; }
  const std::vector<Group>& groups() const { return groups_; }
  bool examples_are_triples() const { return examples_are_triples_; }

  // Appends the ids of an example's queries to the lists of their groups.
  void ListQueries(int32_t example, std::vector<std::vector<int32_t>>& lists) const;
  // One for each example and answer.
  int64_t CountTriples(std::span<const int32_t> examples) const;

  // In device memory. For 1vsAll, query i < size() belongs to triple i; otherwise there are none.
  const Query* queries() const { return queries_.data(); }
  Labels labels() const { return {ranges_.data(), answers_.data(), counts_.data()}; }
  const Triple* triples() const { return triples_.data(); }

 private:
  // A run of ids of one type.
  struct Source {
    int32_t first;
    int group;
  };
  struct HostCopy;

  int GroupFor(const Architecture& net, QueryType type);

  bool examples_are_triples_;
  int64_t size_ = 0;
  std::vector<Group> groups_;
  std::vector<Source> sources_;
  std::vector<int32_t> label_totals_;
  Buffer<Query> queries_;
  Buffer<AnswerRange> ranges_;
  Buffer<int32_t> answers_;
  Buffer<int32_t> counts_;
  Buffer<Triple> triples_;
};

}  // namespace hone::kge
