// The kernel clears each new page when it is first touched, which can take longer than filling it.
// These ask for that ahead of time. They are only hints.
#pragma once

#include <cstddef>

#include "base/huge_pages.h"

namespace hone {

void FaultIn(void* memory, size_t bytes);
void FaultInOnAllThreads(void* memory, size_t bytes);

// For an empty string or vector that may be very large.
template <class Array>
void ResizeOnAllThreads(Array& array, size_t size) {
  ReserveHugePages(array, size);
  FaultInOnAllThreads(array.data(), size * sizeof *array.data());
  array.resize(size);
}

}  // namespace hone
