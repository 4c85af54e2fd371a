#pragma once

#include <cstdint>
#include <string>

namespace hone {

// A tensor, such as an embedding table, of which a step reads and gives gradients to few rows only.
// A row is a run along its last dimension. Between steps, the other rows may be out of date.
struct SparseTable {
  std::string name;
  // In device memory: the rows of the coming step. They may repeat; negative ones are padding.
  const int32_t* rows;
  int64_t capacity;
};

}  // namespace hone
