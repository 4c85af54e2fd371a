// Every container asks RequireMemory first, so that a job that outgrows its control group ends with
// an error and not by SIGKILL.

#include <algorithm>
#include <cstdlib>
#include <new>

#include "base/exception.h"
#include "base/machine.h"

// Sanitizers bring their own.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

// NOLINTNEXTLINE(misc-new-delete-overloads): the standard operator delete calls free.
void* operator new(size_t bytes) {
  try {
    hone::RequireMemory(bytes);
  } catch (const hone::Error&) {
    // Readers take an Error for a damaged file, which they might skip or remove.
    throw std::bad_alloc();
  }
  void* const memory = std::malloc(std::max<size_t>(bytes, 1));
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

#endif
