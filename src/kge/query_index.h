#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kge/query_type.h"
#include "kge/triple.h"
#include "kge/triple_sorter.h"

namespace hone::kge {

// Half of the memory that this process may have.
uint64_t DefaultIndexBytes();

// The queries of one type that some triples answer, one a row, in the order of their given slots.
// A row is a KvsAll example, and also the filter of that query in a ranking.
class QueryIndex {
 public:
  static constexpr int64_t kNoRow = -1;

  // A multi-hop index of more than `most_bytes` is refused before it is built.
  QueryIndex(QueryType type, std::span<const Triple> triples,
             uint64_t most_bytes = DefaultIndexBytes());
  // Quicker where several types are indexed.
  QueryIndex(QueryType type, TripleSorter& triples, uint64_t most_bytes);

  // Has the rows of `queries`, and may lack others or their answers, which saves most of the work.
  static QueryIndex For(std::span<const Triple> queries, QueryType type,
                        std::span<const Triple> triples);

  QueryType type() const { return type_; }
  int64_t size() const { return std::ssize(keys_); }

  // With kNoId in the slots that are not given.
  const std::vector<Triple>& keys() const { return keys_; }
  // Row i has the entries offsets()[i] up to offsets()[i + 1] of answers() and counts().
  const std::vector<int64_t>& offsets() const { return offsets_; }
  // Distinct and ascending within a row.
  const std::vector<int32_t>& answers() const { return answers_; }
  // How many triples give each answer; 1 for an answer that takes several hops.
  const std::vector<int32_t>& counts() const { return counts_; }

  std::span<const int32_t> Answers(int64_t row) const { return Row(answers_, row); }
  std::span<const int32_t> Counts(int64_t row) const { return Row(counts_, row); }

  // These look only at the given slots of `query`.
  int64_t Find(const Triple& query) const;
  std::span<const int32_t> AnswersTo(const Triple& query) const;

 private:
  std::span<const int32_t> Row(const std::vector<int32_t>& entries, int64_t row) const {
    return {entries.data() + offsets_[row], entries.data() + offsets_[row + 1]};
  }
  void Build(std::span<const Triple> sorted, uint64_t most_bytes);
  // Follows all hops from these rows, and empties the others.
  void Widen(std::span<const int64_t> rows, uint64_t most_bytes);

  QueryType type_;
  std::vector<Triple> keys_;
  std::vector<int64_t> offsets_;
  std::vector<int32_t> answers_;
  std::vector<int32_t> counts_;
};

}  // namespace hone::kge
