#pragma once

// Queries as the devices see them: rows of the entity and relation tables.

#include <cstdint>

#include "kge/query_type.h"

namespace hone::kge {

struct alignas(16) Query {
  // The row in the target's slot is not used.
  Triple rows;
  Slot target;
};

// Where wildcards and reciprocals lie in the tables (see architecture.h).
struct RowMap {
  int32_t entities;
  int32_t relations;
  bool reciprocal;

  HONE_INLINE int32_t Wildcard(int slot) const {
    if (slot == kRelation) return reciprocal ? 2 * relations : relations;
    return slot == kSubject ? entities : entities + 1;
  }
  // The other row of a relation and its reciprocal.
  HONE_INLINE int32_t Reciprocal(int32_t row) const {
    if (row >= 2 * relations) return row ^ 1;
    return row < relations ? row + relations : row - relations;
  }
  HONE_INLINE Triple Reversed(const Triple& triple) const {
    return {triple.object, Reciprocal(triple.relation), triple.subject};
  }
  HONE_INLINE Query QueryOf(QueryType type, Triple key) const {
    if (type.HasWildcard()) key[type.wildcard] = Wildcard(type.wildcard);
    if (reciprocal && type.target == kSubject) return {Reversed(key), kObject};
    return {key, type.target};
  }
};

// The queries that are scored together. All predict entities, or all predict relations.
struct QueryBlock {
  const Query* queries;
  int64_t rows;
  // These three are null outside training, where row i is simply query i. In training the block is
  // the part from `first` on of a list of `*listed` ids, and rows past its end are padding.
  const int32_t* ids = nullptr;
  const int32_t* listed = nullptr;
  int64_t first = 0;

  HONE_INLINE int64_t RealRows() const {
    if (listed == nullptr) return rows;
    const int64_t left = *listed - first;
    return left < 0 ? 0 : left < rows ? left : rows;
  }
  HONE_INLINE bool IsPadding(int64_t row) const {
    return listed != nullptr && first + row >= *listed;
  }
  HONE_INLINE int64_t Id(int64_t row) const { return ids == nullptr ? row : ids[first + row]; }
  HONE_INLINE Query operator[](int64_t row) const { return queries[Id(row)]; }
};

}  // namespace hone::kge
