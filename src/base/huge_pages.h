#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>

namespace hone {

// For memory that has not been touched yet and is about to be filled: huge pages are several times
// cheaper to fault in. Only a hint, and only for the pages that lie wholly within the range.
inline void AdviseHugePages(void* memory, size_t bytes) {
  constexpr size_t kPage = size_t{2} << 20;
  const size_t skipped = -reinterpret_cast<uintptr_t>(memory) % kPage;
  if (bytes < skipped + kPage) return;
  madvise(static_cast<char*>(memory) + skipped, (bytes - skipped) / kPage * kPage, MADV_HUGEPAGE);
}

// The same for a string or a vector.
template <class Array>
void ReserveHugePages(Array& array, size_t size) {
  array.reserve(size);
  AdviseHugePages(array.data(), size * sizeof *array.data());
}

}  // namespace hone
