#pragma once

#include <cstdint>

#include "base/error.h"

namespace hone {

// --batch-size, as the number of examples that a model's buffers must hold.
inline int BatchCapacity(int64_t batch_size, int64_t largest) {
  if (batch_size > largest) {
    FailUsage("--batch-size: expected at most {}, found {}", largest, batch_size);
  }
  return static_cast<int>(batch_size);
}

}  // namespace hone
