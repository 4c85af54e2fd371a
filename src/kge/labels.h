#pragma once

#include <cstdint>

#include "base/host_device.h"

namespace hone::kge {

// Where one training query's answers are listed.
struct AnswerRange {
  int64_t first;
  int32_t size;
  // The sum of their labels.
  int32_t total;
  // Of the query's type.
  float weight;
};

// The answers of all training queries, in device memory.
struct Labels {
  // By the query's id.
  const AnswerRange* ranges;
  const int32_t* answers;
  // Null if every label is 1.
  const int32_t* counts;

  HONE_INLINE int32_t Count(int64_t entry) const { return counts == nullptr ? 1 : counts[entry]; }
};

enum class Loss { kKl, kBce };
enum class SmoothingForm { kStandard, kLibKge };

}  // namespace hone::kge
